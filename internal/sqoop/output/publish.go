package output

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/failpoint"
	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/storage"
)

const intentFormat, intentName = 1, "/intent.json"

// intent is a publication that has begun. Only one can, in each hidden directory.
type intent struct {
	Format int       `json:"format"`
	Run    string    `json:"run"`
	Began  time.Time `json:"began"`
	// Owner is the job whose record commits the run. With none, removing the intent does.
	Owner *Owner `json:"owner,omitempty"`
	// Names maps staged files to their names in the directory.
	Names map[string]string `json:"names"`
	// Replaces has the directory's other files go, but for Keeps.
	Replaces bool     `json:"replaces,omitempty"`
	Keeps    []string `json:"keeps,omitempty"`
}

// Publish makes the staged files the directory's, and then calls commit, if there is an owner.
// An addition is undone unless that succeeds. A replacement stays, so it must be one that can be repeated.
func (r *Run) Publish(ctx context.Context, owner *Owner, commit func() error) (err error) {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	ctx = context.WithoutCancel(ctx)
	if r.Marks {
		if err := storage.WriteAll(ctx, r.Files, r.Staged()+"/"+Success, nil); err != nil {
			return err
		}
	}
	failpoint.Reach("staged")
	if renamed, err := r.rename(ctx, owner); err != nil {
		return err
	} else if renamed && owner != nil {
		return commit()
	} else if renamed {
		return nil
	}
	begun, err := r.declare(ctx, owner)
	if err != nil {
		return err
	}
	if err = r.place(ctx, r.work, begun); err == nil && owner != nil {
		failpoint.Reach("placed")
		err = commit()
		failpoint.Reach("committed")
	}
	if err == nil {
		if err = r.Files.Remove(ctx, r.work+intentName); owner != nil { // the job has the last word
			r.unsettled = err != nil
			return nil
		}
	}
	if r.unsettled = false; err != nil {
		r.unsettled = r.settle(ctx, r.work, begun) != nil
	}
	return err
}

// rename publishes in one step, if it can.
func (r *Run) rename(ctx context.Context, owner *Owner) (renamed bool, err error) {
	if _, directories := r.Files.(storage.Hierarchy); !directories || r.Mode == Append || r.Mode == Create && owner != nil {
		return false, nil
	}
	names, err := r.Files.List(ctx, r.Dir)
	switch local, isLocal := r.Files.(storage.Local); {
	case err != nil:
		return false, err
	case len(names) > 0 && r.Mode == Create:
		return false, r.errExists()
	case isLocal:
		var kept []string
		for _, name := range r.Keeps {
			kept = append(kept, r.Dir+"/"+name)
		}
		if len(kept) > 0 {
			if err = local.Link(r.Staged(), kept); err != nil {
				return false, err
			}
		}
		if err = local.Exchange(r.Staged(), r.Dir); errors.Is(err, errors.ErrUnsupported) {
			return false, nil
		} else if !errors.Is(err, fs.ErrNotExist) {
			return true, err
		}
	case len(names) > 0:
		return false, nil
	}
	return true, r.Files.Move(ctx, r.Staged(), r.Dir)
}

var partName = regexp.MustCompile(`^part-[mr]-(\d+)`)

// declare stores the run's intent.
func (r *Run) declare(ctx context.Context, owner *Owner) (begun intent, err error) {
	begun = intent{Format: intentFormat, Run: r.ID, Began: time.Now(), Owner: owner, Names: map[string]string{}, Replaces: r.Mode == Replace, Keeps: r.Keeps}
	staged, err := r.Files.List(ctx, r.Staged())
	there, failure := r.Names(ctx)
	if err = errors.Join(err, failure); err != nil {
		return begun, err
	} else if r.Mode == Create && len(there) > 0 {
		return begun, r.errExists()
	}
	next := 0
	for _, name := range there {
		if match := partName.FindStringSubmatch(name); match != nil && r.Mode == Append {
			number, _ := strconv.Atoi(match[1]) // one that is too long is no part of ours
			next = max(next, number+1)
		}
	}
	for _, name := range staged {
		if begun.Names[name] = name; r.Mode == Append {
			begun.Names[name], next = partName.ReplaceAllString(name, fmt.Sprintf("part-m-%05d", next)), next+1
		}
	}
	data, err := json.Marshal(begun)
	if err == nil {
		err = r.Files.PutNew(ctx, r.work+intentName, data)
	}
	if errors.Is(err, fs.ErrExist) {
		return begun, r.errBusy()
	} else if err != nil {
		return begun, err
	}
	if now, err := r.Names(ctx); err != nil || !slices.Equal(now, there) { // another machine has published in between
		return begun, errors.Join(err, r.Files.Remove(ctx, r.work+intentName), r.errBusy())
	}
	r.unsettled = true
	return begun, nil
}

func (t *Target) errBusy() error {
	return problem.New("another machine is publishing an import in %s", t.Dir).Fix("run again; if that one has died, in %s", publishPatience)
}

// place moves the files in. For a replacement it can be repeated.
func (t *Target) place(ctx context.Context, work string, begun intent) error {
	staged := work + "/" + begun.Run + "/new"
	waiting, err := t.Files.List(ctx, staged)
	if err != nil || len(waiting) == 0 {
		return err
	}
	if _, directories := t.Files.(storage.Hierarchy); directories && begun.Replaces && len(begun.Keeps) == 0 {
		if err := t.Files.Move(ctx, t.Dir, work+"/"+begun.Run+"/old"); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		failpoint.Reach("moved")
		return t.Files.Move(ctx, staged, t.Dir)
	}
	move := func(name string) error {
		defer failpoint.Reach("moved")
		return t.Files.Move(ctx, staged+"/"+name, t.Dir+"/"+begun.Names[name])
	}
	if begun.Replaces { // while the files are mixed, none says that they are whole
		err = t.Files.Remove(ctx, t.Dir+"/"+Success)
	}
	if err == nil {
		err = storage.Each(slices.DeleteFunc(slices.Clone(waiting), func(name string) bool { return name == Success }), move)
	}
	if err == nil && begun.Replaces {
		err = t.removeOthers(ctx, begun)
	}
	if err == nil && slices.Contains(waiting, Success) {
		err = move(Success)
	}
	return err
}

func (t *Target) removeOthers(ctx context.Context, begun intent) error {
	all, err := t.filesUnder(ctx, t.Dir)
	if err != nil {
		return err
	}
	return storage.Each(slices.DeleteFunc(all, func(name string) bool { return begun.Names[name] != "" || slices.Contains(begun.Keeps, name) }), func(name string) error { return t.Files.Remove(ctx, t.Dir+"/"+name) })
}

// settle completes or undoes a publication that did not end.
func (t *Target) settle(ctx context.Context, work string, begun intent) (err error) {
	committed := false
	if begun.Replaces {
		err = t.place(ctx, work, begun)
	} else if begun.Owner != nil {
		committed, err = t.Committed(ctx, *begun.Owner, begun.Run)
	}
	if err == nil && !begun.Replaces && !committed {
		err = storage.Each(slices.Sorted(maps.Values(begun.Names)), func(name string) error { return t.Files.Remove(ctx, t.Dir+"/"+name) })
	}
	if err != nil {
		return err
	}
	return t.Files.Remove(ctx, work+intentName)
}

// No lock tells whether a run on another machine is alive, so it is given these times to publish and to write.
const publishPatience, writePatience = 10 * time.Minute, 7 * 24 * time.Hour

func (t *Target) mend(ctx context.Context, work string) error {
	runs, err := t.Files.List(ctx, work)
	if err != nil || len(runs) == 0 {
		return err
	}
	ours := func(run string) bool { return strings.HasPrefix(run, machine()+".") }
	var begun intent
	switch err := storage.ReadJSON(ctx, t.Files, work+intentName, intentFormat, &begun); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return err
	case !ours(begun.Run) && time.Since(begun.Began) < publishPatience:
		return t.errBusy()
	case strings.Contains(begun.Run+strings.Join(slices.Collect(maps.Values(begun.Names)), ""), "/"):
		return problem.New("%s names files outside the directory", work+intentName).Fix("remove %s", work)
	default:
		slog.Warn("An earlier import into " + t.Dir + " died while it published; that is now mended")
		if err := t.settle(ctx, work, begun); err != nil {
			return err
		}
	}
	for _, run := range runs {
		if made, marked := lake.MadeAt(run); marked && (ours(run) || run == begun.Run+"/" || time.Since(made) > writePatience) {
			err = errors.Join(err, t.clear(ctx, work, strings.TrimSuffix(run, "/")))
		}
	}
	return err
}
