package output

import (
	"context"
	"errors"
	"slices"

	"github.com/tailrace-cdc/tailrace/internal/failpoint"
	"github.com/tailrace-cdc/tailrace/internal/storage"
)

// Move puts all that one directory holds into another, which must have none of its names. It can be repeated.
func (t *Target) Move(ctx context.Context, from, to string) error {
	names, err := t.filesUnder(ctx, from)
	if err != nil || len(names) == 0 {
		return err
	}
	if there, err := t.filesUnder(ctx, to); err != nil {
		return err
	} else if _, directories := t.Files.(storage.Hierarchy); directories && len(there) == 0 {
		return t.moveDir(ctx, from, to)
	}
	move := func(name string) error {
		defer failpoint.Reach("moved")
		return t.Files.Move(ctx, from+"/"+name, to+"/"+name)
	}
	if !slices.Contains(names, Success) {
		return storage.Each(names, move)
	}
	if err := storage.Each(slices.DeleteFunc(names, func(name string) bool { return name == Success }), move); err != nil {
		return err
	}
	return move(Success)
}

// moveDir leaves the target empty and not absent where it can, so that its next files get no wider rights.
func (t *Target) moveDir(ctx context.Context, from, to string) error {
	if local, isLocal := t.Files.(storage.Local); isLocal && from == t.Dir {
		_, path := storage.Split(to)
		if err := storage.MakeDir(path); err != nil {
			return err
		}
		if err := local.Exchange(to, from); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	if err := t.removeAll(ctx, to); err != nil {
		return err
	}
	return t.Files.Move(ctx, from, to)
}
