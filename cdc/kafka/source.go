// Package kafka reads what a capture has written: one share of its tables as a log, and the group that spreads the shares over workers.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tailrace-cdc/tailrace/cdc"
	"github.com/tailrace-cdc/tailrace/internal/kafka"
	"github.com/tailrace-cdc/tailrace/internal/problem"
	"github.com/tailrace-cdc/tailrace/internal/table"
)

// place is where in a share a position is. As text it is SEQUENCE@OFFSET and then the source's own position.
type place struct {
	sequence kafka.Sequence
	// offset is that of the next commit in the control topic.
	offset int64
}

func (p place) at(source table.Position) table.Position {
	text := strconv.AppendInt(append(strconv.AppendInt(make([]byte, 0, 96), int64(p.sequence), 10), '@'), p.offset, 10)
	return table.Position(strings.TrimSpace(string(append(append(text, ' '), source...))))
}

func placeOf(at table.Position) place {
	sequence, rest, _ := strings.Cut(string(at), "@")
	offset, _, _ := strings.Cut(rest, " ")
	number, _ := strconv.ParseInt(sequence, 10, 64) // anything else is before all that a log holds
	next, _ := strconv.ParseInt(offset, 10, 64)
	return place{kafka.Sequence(number), next}
}

// source implements cdc.Source for one share.
type source struct {
	*Group
	share int32
}

// Source implements cdc.Shares.
func (g *Group) Source(share int) cdc.Source { return &source{g, int32(share)} }

func (s *source) has(entry kafka.Entry) bool {
	return entry.Schema != nil && entry.Share == s.share && s.tables.Has(entry.Name)
}

// Survey gives no fingerprints: the log tells of every change.
func (s *source) Survey(ctx context.Context) (tables []*cdc.Table, err error) {
	_, entries, err := s.catalog.Read(ctx)
	for _, name := range slices.SortedFunc(maps.Keys(entries), table.Name.Compare) {
		if entry := entries[name]; s.has(entry) {
			tables = append(tables, &cdc.Table{Name: name, Schema: entry.Schema, Problem: entry.Problem, Admitted: true})
		}
	}
	return tables, err
}

func (s *source) Open(ctx context.Context, resume cdc.Resume) (cdc.Log, error) {
	head, _, err := s.catalog.Read(ctx)
	if err != nil {
		return nil, err
	}
	control, err := s.cluster.Find(ctx, s.cluster.Prefix+kafka.Control)
	if err == nil && (control.Name == "" || head.Capture == "") {
		err = problem.Transient(errors.New("the capture's topics are gone"))
	}
	if err != nil {
		return nil, err
	}
	l := &log{source: s, capture: head.Capture, control: control.Topic, start: resume.From, offsets: offsets{}}
	// A capture whose state was restored from a backup numbers other changes alike.
	ahead := slices.ContainsFunc(append(resume.Published, resume.From), func(at table.Position) bool { return placeOf(at).sequence > head.Sequence })
	if !maps.Equal(resume.Anchor, l.Anchor()) || ahead {
		if l.start = ""; len(resume.Published) > 0 {
			return nil, fmt.Errorf("%w: the topics were made again, or by another capture", cdc.ErrGap)
		}
	}
	if l.start == "" {
		l.start = place{}.at("")
	}
	return l, nil
}

func (*source) Check(context.Context, cdc.Resume) (problem.List, error)            { return nil, nil }
func (*source) SetupScript(context.Context) (string, error)                        { return "", nil }
func (*source) AppendProvenance(dst []byte, _ table.Name, _ table.Position) []byte { return dst }
func (*source) Holds() string                                                      { return "" }
func (*source) Drop(context.Context, cdc.Anchor) ([]string, error)                 { return nil, nil }
func (*source) Close()                                                             {}

func (*source) Retention(context.Context, table.Position) (cdc.Retention, error) {
	return cdc.Retention{}, nil
}
