package mcptools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/toolsidecar/toolsidecar/dyntools"
)

// maxRounds bounds how often a server may ask for input in one call.
const maxRounds = 100

// run makes a call, with as many rounds of questions as the server asks for.
func (r *remote) run(ctx context.Context, call *dyntools.Call) (dyntools.Result, error) {
	p := params{Name: r.Name, Arguments: call.Arguments}
	for round := range maxRounds {
		raw, err := r.send(ctx, call, p)
		if round > 0 && isUntaken(err) {
			return dyntools.Result{}, fmt.Errorf("the call was begun but not finished, as the MCP server %s did not take the answers to its questions: %w", r.server.Name, err)
		} else if err != nil {
			return r.fail(ctx, call, err)
		}
		var result callResult
		if err := readResult(raw, &result); err != nil {
			return r.fail(ctx, call, err)
		}
		// A complete result may carry an empty inputRequests, and must not run again.
		if kind := result.ResultType; kind == "complete" || kind == "" && len(result.InputRequests) == 0 {
			return result.convert(), nil
		} else if kind != "" && kind != "input_required" {
			return r.fail(ctx, call, fmt.Errorf("its result has the unknown type %.40q", kind))
		}
		if p.InputResponses, err = r.gather(ctx, call, result.InputRequests); err != nil {
			return dyntools.Result{}, err
		}
		p.RequestState = result.RequestState
	}
	return dyntools.Failure("The MCP server %s still asked for input after %d rounds, so the call was given up.", r.server.Name, maxRounds), nil
}

// send makes one round. It tries a second session only if the first is known to
// have been over before the request came.
func (r *remote) send(ctx context.Context, call *dyntools.Call, p params) (json.RawMessage, error) {
	raw, err := r.sendOnce(ctx, call, p)
	if isStale(err) {
		return r.sendOnce(ctx, call, p)
	}
	return raw, err
}

func (r *remote) sendOnce(ctx context.Context, call *dyntools.Call, p params) (json.RawMessage, error) {
	session, leave, err := r.enter(ctx)
	if err != nil {
		return nil, &untakenError{err: err, stale: errors.Is(err, errReplaced)}
	}
	defer leave()
	if err := r.checkSession(ctx, session); err != nil {
		return nil, &untakenError{err: err, stale: isStale(err)}
	}
	x := session.begin(methodCall, p)
	if session.modern() && !session.stdio {
		x.header = r.mirrors.headers(r.Name, p.Arguments)
	}
	return session.run(ctx, x, func() error { return r.attend(call, session, x) })
}

// enter takes a place in a session. On stdio an older server's question names no
// call, so one that is meant to ask has the server to itself.
func (r *remote) enter(ctx context.Context) (s *session, leave func(), err error) {
	s, err = r.server.acquireInTime(ctx)
	if err != nil {
		return nil, nil, err
	}
	alone, weight := r.settings.Asks && s.stdio && !s.modern(), int64(1)
	if alone {
		weight = seats
	}
	if !s.admit(ctx, weight, r.server.StartTimeout) {
		s.release()
		return nil, nil, errors.New("it runs a tool that asks questions only while it runs no other, and another call has not ended; try again later")
	}
	leave = func() {
		s.room.Release(weight)
		s.release()
	}
	if alone && s.stoppedCallMayAsk() {
		s.retire()
		leave()
		return nil, nil, errReplaced
	}
	return s, leave, nil
}

// attend passes on a call's progress and questions until its exchange is over.
func (r *remote) attend(call *dyntools.Call, s *session, x *exchange) error {
	for {
		select {
		case message := <-x.progress:
			call.Progress(message)
		case q := <-x.questions:
			reply, err := r.ask(q.ctx, call, q.elicitation)
			if q.ctx.Err() != nil {
				continue // the server has withdrawn it, or the call is over
			} else if err != nil {
				return fmt.Errorf("its question could not be put (%v), so the call was cancelled", err) //nolint:errorlint // its kind is not the call's
			}
			if err := s.reply(q, reply); err != nil {
				return fmt.Errorf("the answer to its question could not be sent (%s)", describe(err))
			}
		case <-x.ctx.Done():
			for range len(x.progress) {
				select {
				case message := <-x.progress:
					call.Progress(message)
				default:
				}
			}
			return nil
		}
	}
}

// gather puts the questions of one round, in the order of their keys.
func (r *remote) gather(ctx context.Context, call *dyntools.Call, requests map[string]inputRequest) (map[string]answer, error) {
	if len(requests) == 0 { // the server is busy, and wants to be called again
		sleep(ctx, firstPause, nil)
		return nil, ctx.Err()
	}
	for _, request := range requests {
		if request.Method != methodElicit {
			return nil, fmt.Errorf("the MCP server %s needs %.100q from its client, which the sidecar does not offer", r.server.Name, request.Method)
		}
	}
	answers := map[string]answer{}
	for _, key := range slices.Sorted(maps.Keys(requests)) {
		var err error
		if answers[key], err = r.ask(ctx, call, requests[key].Params); err != nil {
			return nil, fmt.Errorf("the question of the MCP server %s could not be put: %w", r.server.Name, err)
		}
	}
	return answers, nil
}
