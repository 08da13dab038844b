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
func (r *remoteTool) run(ctx context.Context, call *dyntools.Call) (dyntools.Result, error) {
	p := params{Name: r.Name, Arguments: call.Arguments}
	for round := range maxRounds {
		raw, err := r.send(ctx, call, p)
		if round > 0 && isUnprocessed(err) {
			return dyntools.Result{}, fmt.Errorf("the call was begun but not finished, "+
				"as the MCP server %s did not take the answers to its questions: %w", r.server.Name, err)
		}
		if err != nil {
			return r.fail(ctx, call, err)
		}
		var result callResult
		if err := readResult(raw, &result); err != nil {
			return r.fail(ctx, call, err)
		}
		// A complete result may carry an empty inputRequests, and must not run again.
		kind := result.ResultType
		switch {
		case kind == "complete", kind == "" && len(result.InputRequests) == 0:
			return result.convert(), nil
		case kind != "" && kind != "input_required":
			return r.fail(ctx, call, fmt.Errorf("its result has the unknown type %.40q", kind))
		}
		p.RequestState = result.RequestState
		p.InputResponses, err = r.answerRequests(ctx, call, result.InputRequests)
		if err != nil {
			return dyntools.Result{}, err
		}
	}
	const givenUp = "The MCP server %s still asked for input after %d rounds, so the call was given up."
	return dyntools.Failure(givenUp, r.server.Name, maxRounds), nil
}

// send sends one round of a call. It tries a second session only if the first is known
// to have ended before the request reached it.
func (r *remoteTool) send(ctx context.Context, call *dyntools.Call, p params) (json.RawMessage, error) {
	raw, err := r.sendOnce(ctx, call, p)
	if isStale(err) {
		return r.sendOnce(ctx, call, p)
	}
	return raw, err
}

func (r *remoteTool) sendOnce(ctx context.Context, call *dyntools.Call, p params) (json.RawMessage, error) {
	session, release, err := r.acquireSession(ctx)
	if err != nil {
		return nil, &unprocessedError{err: err, stale: errors.Is(err, errReplaced)}
	}
	defer release()
	if err := r.checkSession(ctx, session); err != nil {
		return nil, &unprocessedError{err: err, stale: isStale(err)}
	}
	x := session.begin(methodCall, p)
	if session.modern() && !session.stdio {
		x.header = r.headerParams.headers(r.Name, p.Arguments)
	}
	return session.run(ctx, x, func() error { return r.relay(call, session, x) })
}

// acquireSession returns a session for one call, and the function that releases it.
//
// Over stdio, an older server does not say which call its question is for. So a tool that
// is declared to ask gets the whole session, and no other call runs beside it.
func (r *remoteTool) acquireSession(ctx context.Context) (s *session, release func(), err error) {
	s, err = r.server.acquireInTime(ctx)
	if err != nil {
		return nil, nil, err
	}
	exclusive := r.settings.Asks && s.stdio && !s.modern()
	weight := int64(1)
	if exclusive {
		weight = sessionCapacity
	}
	if !s.admit(ctx, weight, r.server.StartTimeout) {
		s.release()
		return nil, nil, errors.New("it runs a tool that asks questions only while it runs no other, " +
			"and another call has not ended; try again later")
	}
	release = func() {
		s.capacity.Release(weight)
		s.release()
	}
	if exclusive && s.stoppedCallMayAsk() {
		s.retire()
		release()
		return nil, nil, errReplaced
	}
	return s, release, nil
}

// relay passes a call's progress and questions to the host until its exchange is over.
func (r *remoteTool) relay(call *dyntools.Call, s *session, x *exchange) error {
	for {
		select {
		case message := <-x.progress:
			call.Progress(message)
		case q := <-x.questions:
			if err := r.relayQuestion(call, s, q); err != nil {
				return err
			}
		case <-x.ctx.Done():
			x.drainProgress(call.Progress)
			return nil
		}
	}
}

func (r *remoteTool) relayQuestion(call *dyntools.Call, s *session, q *question) error {
	reply, err := r.ask(q.ctx, call, q.elicitation)
	if q.ctx.Err() != nil {
		return nil // The server has withdrawn the question, or the call is over.
	}
	if err != nil {
		//nolint:errorlint // It is not wrapped, since the call must not take on the kind of this error.
		return fmt.Errorf("its question could not be put (%v), so the call was cancelled", err)
	}
	if err := s.reply(q, reply); err != nil {
		return fmt.Errorf("the answer to its question could not be sent (%s)", describe(err))
	}
	return nil
}

// answerRequests asks the questions of one round, in the order of their keys.
func (r *remoteTool) answerRequests(
	ctx context.Context, call *dyntools.Call, requests map[string]inputRequest,
) (map[string]answer, error) {
	if len(requests) == 0 { // The server is busy, and wants to be called again.
		sleep(ctx, firstPause, nil)
		return nil, ctx.Err()
	}
	for _, request := range requests {
		if request.Method != methodElicit {
			return nil, fmt.Errorf("the MCP server %s needs %.100q from its client, which the sidecar does not offer",
				r.server.Name, request.Method)
		}
	}
	answers := map[string]answer{}
	for _, key := range slices.Sorted(maps.Keys(requests)) {
		reply, err := r.ask(ctx, call, requests[key].Params)
		if err != nil {
			return nil, fmt.Errorf("the question of the MCP server %s could not be put: %w", r.server.Name, err)
		}
		answers[key] = reply
	}
	return answers, nil
}
