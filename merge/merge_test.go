package merge

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tailrace-cdc/tailrace/cdc"
	"github.com/tailrace-cdc/tailrace/internal/datafile"
	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/storage"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

type row [3]string

// model is a table as a list of rows, beside a Table that gets the same changes.
type model struct {
	t         *testing.T
	random    *rand.Rand
	work      Workspace
	head      lake.Version
	contents  lake.Contents
	table     *Table
	rows      []row
	published []row
}

func newModel(t *testing.T, seed uint64, key []int) *model {
	t.Helper()
	store, err := storage.NewLocal(t.TempDir())
	require.NoError(t, err)
	schema := &table.Schema{Name: table.Name{Namespace: "n", Table: "t"}, Key: key}
	for i := range len(row{}) {
		schema.Columns = append(schema.Columns, table.Column{ID: table.FieldID(i + 1), Name: fmt.Sprint("c", i), Type: table.Type{Kind: table.String}})
	}
	m := &model{
		t: t, random: rand.New(rand.NewPCG(seed, 0)), work: Workspace{lake.Output{Store: store, Codec: datafile.Snappy}, t.TempDir()},
		head: lake.Version{Schema: schema, Dir: store.Root()}, contents: lake.Contents{Dead: lake.DeadRows{}},
	}
	m.reopen()
	return m
}

// reopen is a crash: all that was not published is lost.
func (m *model) reopen() {
	var err error
	m.table, err = m.work.Open(context.Background(), m.head, m.contents)
	require.NoError(m.t, err)
	m.rows = slices.Clone(m.published)
}

func add(changes *cdc.Changes, op cdc.Op, values row) {
	changes.Ops = append(changes.Ops, op)
	for i, value := range values {
		var cell []byte
		if value != "" {
			cell = table.AppendBytes(nil, []byte(value))
		}
		changes.Rows.Columns[i].Append(cell)
	}
}

func (m *model) change(changes *cdc.Changes) {
	n, keyed := m.random.IntN, len(m.head.Schema.Key) > 0
	fresh := row{fmt.Sprint(n(4)), []string{"", "a"}[n(2)], "x"}
	if keyed {
		fresh = row{fmt.Sprintf("%0*d", 1+19*n(2), n(300)), fmt.Sprint(n(1000)), []string{"", "b"}[n(2)]}
	}
	taken := keyed && slices.ContainsFunc(m.rows, func(r row) bool { return r[0] == fresh[0] })
	at := len(m.rows) - 1 - n(1+n(len(m.rows)+1)) // recent rows are hot
	switch {
	case n(2000) == 0:
		changes.AppendTruncate()
		m.rows = nil
	case !taken && (at < 0 || n(3) == 0):
		add(changes, cdc.Insert, fresh)
		m.rows = append(m.rows, fresh)
	case at < 0:
	case n(4) == 0:
		add(changes, cdc.Delete, m.rows[at])
		m.rows = slices.Delete(m.rows, at, at+1)
	default:
		if taken {
			fresh[0] = m.rows[at][0]
		} else {
			add(changes, cdc.Before, m.rows[at])
		}
		logged := fresh
		for column := 1; keyed && column < len(fresh); column++ {
			if n(2) == 0 {
				fresh[column], logged[column] = m.rows[at][column], ""
				changes.Unchanged = append(changes.Unchanged, cdc.Cell{Row: len(changes.Ops), Column: column})
			}
		}
		add(changes, cdc.Update, logged)
		m.rows[at] = fresh
	}
}

func (m *model) publish(thenCrash bool) {
	ctx := context.Background()
	edit, err := m.table.Prepare(ctx)
	require.NoError(m.t, err)
	if m.published = slices.Clone(m.rows); edit != nil {
		if edit.Replace {
			m.contents = lake.Contents{Dead: lake.DeadRows{}}
		}
		m.contents.Files = append(m.contents.Files, edit.Add...)
		for location, rows := range edit.Dead {
			for _, dead := range rows.ToArray() {
				m.contents.Dead.Add(location, dead)
			}
		}
		if thenCrash {
			m.reopen()
		} else {
			require.NoError(m.t, m.table.Published(ctx, ""))
		}
	}
	var got []row
	for batch, err := range m.contents.Scan(ctx, m.work.Store, m.head.Schema.Columns) {
		require.NoError(m.t, err)
		for i := range batch.Len() {
			var r row
			for column := range r {
				if cell := batch.Columns[column].Cell(i); len(cell) > 0 {
					r[column] = string(table.Bytes(cell))
				}
			}
			got = append(got, r)
		}
	}
	require.ElementsMatch(m.t, m.rows, got)
}

func TestRandomChangesFoldAsInAModel(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := newModel(t, seed, [][]int{{0}, nil}[seed%2])
			for range 150 {
				changes := cdc.NewChanges(len(row{}))
				for range m.random.IntN(120) {
					m.change(changes)
				}
				require.NoError(t, m.table.Apply(context.Background(), changes, 0))
				switch m.random.IntN(16) {
				case 0:
					require.NoError(t, os.RemoveAll(m.work.Dir))
					m.reopen()
				case 1:
					m.reopen()
				case 2:
					m.publish(true)
				case 3, 4, 5:
					m.publish(false)
				case 6, 7, 8:
					require.NoError(t, m.table.Spill(context.Background()))
				case 9, 10, 11:
					require.NoError(t, m.table.fold(context.Background()))
				}
			}
			m.publish(false)
		})
	}
}

func TestRemovingARowThatIsNotThereDiverges(t *testing.T) {
	m, changes := newModel(t, 0, []int{0}), cdc.NewChanges(len(row{}))
	add(changes, cdc.Insert, row{"1"})
	add(changes, cdc.Delete, row{"2"})
	require.NoError(t, m.table.Apply(context.Background(), changes, 0))
	_, err := m.table.Prepare(context.Background())
	require.ErrorIs(t, err, ErrDiverged)
}
