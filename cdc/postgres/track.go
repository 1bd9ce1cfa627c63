package postgres

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pglogrepl"

	"github.com/tailrace-cdc/tailrace/cdc"
	pg "github.com/tailrace-cdc/tailrace/internal/postgres"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// hiddenDDLWait is how long the stream waits for a transaction that it has been sent to become visible.
const hiddenDDLWait = time.Second

var errHiddenDDL = errors.New("a transaction that is not yet visible has altered it")

// track is a followed table as its changes are delivered.
//
// DDL is not in the log, so the rows are altered as soon as a survey shows it. Until the log has passed that
// survey, changes may have been logged with any columns between base and these.
type track struct {
	handle *cdc.Table
	since  pglogrepl.LSN
	// broken reports that the table is to be copied again.
	broken bool

	*native
	origin cdc.Origin
	// delivered is the description that the receiver's rows have. It is the native's once the log has passed until.
	delivered, base description
	until           pglogrepl.LSN
	// These follow from delivered. constants holds the cell of each column that a change may lack.
	schema    *table.Schema
	constants map[int][]byte
	// version counts the changes to all that.
	version int
}

func (l *log) Resume(now *cdc.Table, origin cdc.Origin, since table.Position) (*cdc.Table, error) {
	var was description
	if err := json.Unmarshal(origin.Description, &was); err != nil {
		return nil, err
	}
	resumed := *now
	resumed.Origin, resumed.Schema, resumed.Since = origin, was.schema(now.Name), since
	return &resumed, nil
}

// takeUp brings the tracks in line with the followed tables and the latest survey.
func (d *decoder) takeUp() error {
	followed, latest := d.log.followed.Load(), d.log.latest.Load()
	if d.followed == followed && d.surveyed == latest {
		return nil
	}
	known := d.tracks
	d.followed, d.surveyed, d.tracks, d.byOID = followed, latest, map[*cdc.Table]*track{}, map[uint32]*track{}
	allBinary := true
	for _, handle := range *followed {
		t := known[handle]
		if t == nil {
			t = &track{handle: handle, since: lsnOf(handle.Since), native: nativeOf(handle), origin: handle.Origin, schema: handle.Schema}
			_ = json.Unmarshal(handle.Description, &t.base) // Resume has read it
			t.delivered = t.base
		}
		if err := d.alter(t, latest.tables[handle.Name]); err != nil {
			return err
		}
		if d.tracks[handle] = t; !t.broken {
			for _, member := range t.root.Family() {
				d.byOID[uint32(member.OID)] = t
			}
			allBinary = allBinary && t.layout.AllBinary()
		}
	}
	if allBinary || !d.binary {
		return nil
	}
	if d.binary = false; d.begun {
		return problem.Transient(errors.New("a new column needs the log as text"))
	}
	return errNewSender
}

func (d *decoder) alter(t *track, now cdc.Table) error {
	if t.broken {
		return nil
	}
	if now.Native == nil {
		d.abandon(t, nil, cdc.ErrAltered)
		return nil
	}
	n, was := nativeOf(&now), t.origin
	if n.from.number < t.from.number {
		return nil
	}
	switch {
	case n.Table != t.base.Table:
		d.abandon(t, nil, cdc.ErrAltered)
	case !now.KeepsRows(was.Fingerprint):
		d.abandon(t, n, cdc.ErrAltered)
	case now.Columns != was.Columns:
		return d.openWindow(t, now)
	default:
		if t.native, t.origin = n, now.Origin; now.Fingerprint != was.Fingerprint {
			d.out.Alter(t.handle, &cdc.Alteration{Origin: t.origin, Early: t.until != 0}, nil)
		}
	}
	return nil
}

// abandon has a table copied again. If it is still the same table, now tells what became of its columns.
func (d *decoder) abandon(t *track, now *native, cause error) {
	alteration := &cdc.Alteration{}
	if now != nil {
		alteration.Schema, alteration.Sources = now.layout.Schema, now.sourcesIn(t.delivered)
	}
	t.broken = true
	d.out.Alter(t.handle, alteration, cause)
}

// openWindow alters the rows as far as holds for all columns that changes may yet come with.
// A column stays nullable, and the key stays, until the log is past the survey.
func (d *decoder) openWindow(t *track, now cdc.Table) error {
	n := nativeOf(&now)
	if err := n.checkUntouched(t.delivered); err != nil {
		d.abandon(t, n, err)
		return nil
	}
	if n.root.Kind == pg.Partitioned && n.KeyIndex != t.base.KeyIndex { // the log may not tell each partition's
		d.abandon(t, n, cdc.ErrAltered)
		return nil
	}
	loose, before := n.description, t.delivered.kept()
	loose.Columns, loose.Key = slices.Clone(n.Columns), t.delivered.Key
	if indexesOf(n.kept(), loose.Key) == nil {
		loose.Key = nil
	}
	if t.constants == nil {
		t.constants = map[int][]byte{}
	}
	for i, c := range n.kept() {
		lake := *c.Lake
		if source := indexOf(before, c.Number); source >= 0 {
			lake.Required = lake.Required && before[source].Lake.Required
		} else {
			var err error
			if t.constants[c.Number], err = n.constant(i); err != nil {
				d.abandon(t, n, err)
				return nil
			}
			lake.Required = lake.Required && t.constants[c.Number] != nil
		}
		loose.Columns[indexOf(loose.Columns, c.Number)].Lake = &lake
	}
	until, err := d.log.Now(d.ctx)
	if err == nil {
		t.native, t.origin, t.until, d.windows = n, now.Origin, lsnOf(until), true
		d.deliverAs(t, loose)
	}
	return err
}

func (d *decoder) deliverAs(t *track, next description) {
	alteration := &cdc.Alteration{Origin: t.origin, Schema: next.schema(t.handle.Name), Sources: next.sourcesIn(t.delivered), Early: t.until != 0}
	for _, c := range next.kept() {
		var constant []byte
		if c.Number > t.delivered.Numbers {
			constant = t.constants[c.Number]
		}
		alteration.Constants = append(alteration.Constants, constant)
	}
	t.delivered, t.schema = next, alteration.Schema
	t.version++
	d.out.Alter(t.handle, alteration, nil)
}

// closeWindows is called between transactions.
func (d *decoder) closeWindows() {
	d.windows = false
	for _, t := range d.tracks {
		if t.until != 0 && d.end >= t.until && !t.broken {
			t.until, t.base, t.constants = 0, t.description, nil
			d.deliverAs(t, t.description)
		}
		d.windows = d.windows || t.until != 0 && !t.broken
	}
}

// rekey makes the rows' key one by which a change names its row. In a window that may be neither the old nor the new.
func (d *decoder) rekey(t *track, r *relation) {
	if t.until == 0 || t.KeyIndex == t.base.KeyIndex {
		return
	}
	next := t.delivered
	if next.Key = r.loggedKey(t); !slices.Equal(slices.Sorted(slices.Values(t.delivered.Key)), next.Key) {
		d.deliverAs(t, next)
	}
}

// surveyPast makes sure that a track reflects all DDL up to the transaction that described a relation.
// A column that was dropped and added again looks the same there.
func (d *decoder) surveyPast(t *track, r *relation) error {
	for started, tries := time.Now(), 0; !t.broken; tries++ {
		hidden := t.from.busy(t.root) && slices.ContainsFunc(t.from.locks, func(l *lock) bool { return l.Transaction == int64(r.xid) })
		switch {
		case t.from.lsn > r.lsn && !hidden:
			return nil
		case tries > 0 && time.Since(started) > hiddenDDLWait:
			d.abandon(t, nil, errHiddenDDL)
			return nil
		case tries > 0:
			time.Sleep(hiddenDDLWait / 50)
		}
		if _, err := d.log.Survey(d.ctx); err != nil {
			return err
		}
		if err := d.takeUp(); err != nil {
			return err
		}
		if d.tracks[t.handle] != t { // it is no longer followed
			t.broken = true
		}
	}
	return nil
}
