package verify

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/tailrace-cdc/tailrace/internal/lake"
	"github.com/tailrace-cdc/tailrace/internal/table"
	"github.com/tailrace-cdc/tailrace/state"
)

// watch is a daemon's journal of some tables, from the asking side.
type watch struct {
	id    string
	store *state.Store
	// pause is the longest between two looks for an answer.
	pause   time.Duration
	stop    context.CancelFunc
	beating sync.WaitGroup
	// Answer is the last.
	state.Answer
	// mu guards the requests that may not have been taken.
	mu   sync.Mutex
	sent []state.Request
}

// startWatch returns nil if no daemon answers.
func startWatch(ctx context.Context, store *state.Store, tables []table.Name, remote bool) (*watch, error) {
	w := &watch{id: lake.NewFileID(), store: store, pause: 50 * time.Millisecond}
	if remote {
		w.pause = time.Second
	}
	var beat context.Context
	beat, w.stop = context.WithCancel(ctx)
	w.beating.Go(func() { w.keepOn(beat) })
	answered, err := w.ask(ctx, state.Watch{ID: w.id, Step: state.Start, Tables: tables}, state.AnswerPatience)
	if !answered {
		w.close(ctx, err != nil)
		return nil, err
	}
	return w, nil
}

func (w *watch) keepOn(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(state.WatchLife / 6):
			_ = w.tell(ctx, state.KeepOn) // if none gets through, the report says so
		}
	}
}

func (w *watch) send(ctx context.Context, step state.Watch) (state.Request, error) {
	request, err := w.store.Send(ctx, state.Request{Watch: &step})
	w.mu.Lock()
	defer w.mu.Unlock()
	w.sent = append(w.sent, request)
	return request, err
}

func (w *watch) tell(ctx context.Context, step state.Step) error {
	_, err := w.send(ctx, state.Watch{ID: w.id, Step: step})
	return err
}

// ask waits for an answer as long as the daemon keeps taking requests.
func (w *watch) ask(ctx context.Context, step state.Watch, patience time.Duration) (answered bool, err error) {
	w.Answer = state.Answer{}
	epoch, asked := w.store.Current.Epoch, time.Now()
	probe, err := w.send(ctx, step)
	for probed := asked; err == nil; {
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-time.After(w.pause):
		}
		if answer, err := w.store.Answered(ctx, step); answer != nil || err != nil {
			if err == nil {
				w.Answer = *answer
			}
			return err == nil, err
		}
		waits, failure := w.store.Waits(ctx, probe)
		if err = errors.Join(failure, w.store.Reload(ctx)); !w.store.Current.Running || waits && time.Since(probed) > patience {
			break
		}
		if !waits && time.Since(probed) > patience/4 {
			if w.store.Current.Epoch != epoch || step.Step == state.Start && time.Since(asked) > state.WatchLife { // the request went with its session
				return true, err
			}
			probe, err = w.send(ctx, step)
			probed, patience = time.Now(), state.WatchLife
		}
	}
	return false, err
}

// close withdraws what is not taken, and tells the daemon if that may still be watching.
func (w *watch) close(ctx context.Context, watching bool) {
	w.stop()
	w.beating.Wait()
	ctx = context.WithoutCancel(ctx)
	err := errors.Join(w.store.Done(ctx, w.sent...), w.store.ClearAnswers(ctx, w.id))
	if watching {
		err = errors.Join(err, w.tell(ctx, state.End))
	}
	if err != nil {
		slog.Warn("the files by which verify talks to the daemon could not be removed", "cause", err)
	}
}
