package pointer

import (
	"context"
	"errors"

	"github.com/tailrace-cdc/tailrace/internal/table"
)

// Fixed is a catalog for reading, in which every name stands for one metadata file.
type Fixed string

// FoldsCase implements Pointers.
func (Fixed) FoldsCase() bool { return false }

// Transacts implements Pointers.
func (Fixed) Transacts() bool { return false }

// List implements Pointers.
func (Fixed) List(context.Context) ([]table.Name, error) { return nil, nil }

// Get implements Pointers.
func (f Fixed) Get(context.Context, table.Name) (string, error) { return string(f), nil }

// Swap implements Pointers.
func (Fixed) Swap(context.Context, []Swap) error { return errors.ErrUnsupported }

// Close implements Pointers.
func (Fixed) Close() error { return nil }
