package dyntools

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/persist"
	"github.com/toolsidecar/toolsidecar/protocol"
)

var errNoArtifacts = errors.New("only a tool that a runtime runs has artifacts")

// SaveArtifact keeps data until a person removes it, and returns once it is on
// disk. It reads the Filename, MediaType and Metadata of about, and fills in the
// rest. It still works after the call's context has ended, so that a stopped call
// need not lose what it has paid for. No guardrail sees an artifact.
func (c *Call) SaveArtifact(about protocol.Artifact, data []byte) (protocol.Artifact, error) {
	if c.job == nil || c.guarding {
		return protocol.Artifact{}, errNoArtifacts
	}
	rt, mask := c.job.rt, c.job.rt.options.Secrets.Mask
	a := persist.Artifact{Artifact: protocol.Artifact{
		ID: "art_" + strings.ToLower(rand.Text()[:16]), Filename: mask(about.Filename), MediaType: about.MediaType, Size: int64(len(data)),
		Metadata: map[string]string{}, ThreadID: c.ThreadID, CallID: c.CallID, Tool: c.Tool, CreatedAt: time.Now().UTC().Truncate(time.Millisecond),
	}}
	for name, value := range about.Metadata {
		a.Metadata[mask(name)] = mask(value)
	}
	hold, err := rt.store.Hold()
	if err != nil {
		return protocol.Artifact{}, err
	}
	defer hold.Release()
	if a.Content, err = hold.Put(data); err != nil {
		return protocol.Artifact{}, err
	}
	return transact(rt, func(tx *persist.Tx) (protocol.Artifact, error) { return a.Artifact, tx.AddArtifact(a) })
}

// ReadArtifact is [Runtime.ReadArtifact], for a tool.
func (c *Call) ReadArtifact(id string) (protocol.Artifact, []byte, error) {
	if c.job == nil {
		return protocol.Artifact{}, nil, errNoArtifacts
	}
	return c.job.rt.ReadArtifact(id)
}

// ReadArtifact returns an artifact that any tool or thread of the agent saved, or
// fails as [protocol.NotFound].
func (rt *Runtime) ReadArtifact(id string) (protocol.Artifact, []byte, error) {
	a, err := transact(rt, func(tx *persist.Tx) (persist.Artifact, error) { return tx.Artifact(id) })
	if err != nil {
		return protocol.Artifact{}, nil, err
	}
	data, err := rt.store.ReadContent(a.Content)
	if err != nil {
		return protocol.Artifact{}, nil, fmt.Errorf("the artifact %s cannot be read: %w", id, err)
	}
	return a.Artifact, data, nil
}

// Artifacts lists the artifacts of a thread, or with "" of all, oldest first.
func (rt *Runtime) Artifacts(threadID string) ([]protocol.Artifact, error) {
	found, err := transact(rt, func(tx *persist.Tx) ([]persist.Artifact, error) { return tx.Artifacts(threadID) })
	list := make([]protocol.Artifact, len(found))
	for i, a := range found {
		list[i] = a.Artifact
	}
	return list, err
}

// RemoveArtifacts removes all of the artifacts or, if one is [protocol.NotFound],
// none. Content stays on disk for as long as the journal refers to it.
func (rt *Runtime) RemoveArtifacts(ctx context.Context, ids ...string) error {
	_, err := transact(rt, func(tx *persist.Tx) (none protocol.Empty, err error) {
		removed := map[string]bool{}
		for _, id := range ids {
			if !removed[id] && err == nil {
				removed[id], err = true, tx.RemoveArtifact(id)
			}
		}
		return none, err
	})
	if err != nil {
		return err
	}
	return rt.store.Sweep(ctx)
}

// transact waits for a store operation, and not for the host.
func transact[T any](rt *Runtime, operation func(*persist.Tx) (T, error)) (T, error) {
	var value, zero T
	done := make(chan error, 1)
	rt.store.Do(func(tx *persist.Tx) (err error) {
		value, err = operation(tx)
		return err
	}, func(err error) { done <- err })
	if err := <-done; err != nil {
		return zero, err
	}
	return value, nil
}
