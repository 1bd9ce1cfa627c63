package pipeline

import (
	"context"
	"time"

	"github.com/tailrace-cdc/tailrace/cdc"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/state"
)

// A probe is a worker's request that the capture commit all that the source has by now. It gives a watch its goal.

// probes are those that a capture has taken up, with where the source was then.
type probes struct {
	taken []state.Request
	goal  table.Position
}

func (s *session) takeProbes(ctx context.Context, waiting []state.Request) (err error) {
	if len(s.probes.taken) == 0 && len(waiting) > 0 {
		s.probes.taken = waiting
		s.probes.goal, err = s.log.Now(ctx)
	}
	return err
}

// answerProbes comes before the checkpoint, which carries the answer.
func (s *session) answerProbes(ctx context.Context) error {
	taken := s.probes.taken
	if len(taken) == 0 || !s.log.Covers(s.at, s.probes.goal) {
		return nil
	}
	s.probes = probes{}
	return s.state.Done(ctx, taken...)
}

// sentProbe is one that a worker waits for. seen is the capture's position, which last moved at moved.
type sentProbe struct {
	cdc.Probe
	seen  table.Position
	moved time.Time
}

// aim gives a watch the goal that has all that the source has committed. Through a relay that takes several calls.
func (s *session) aim(ctx context.Context, w *watch) (err error) {
	if s.relay != nil {
		if w.probe.Probe == nil {
			w.probe.moved = time.Now()
			w.probe.Probe, err = s.relay.Probe(ctx)
			return err
		}
		answered, at, err := w.probe.Probe(ctx)
		if at != w.probe.seen {
			w.probe.seen, w.probe.moved = at, time.Now()
		}
		if err != nil || !answered && time.Since(w.probe.moved) < state.AnswerPatience {
			return err
		} else if !answered {
			w.stoppedAt = at
		}
	}
	w.goal, err = s.log.Now(ctx)
	return err
}
