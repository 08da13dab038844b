package proxy

import (
	"bufio"
	"fmt"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// Codex fixes a thread's tools at its start. No method shows them, and the state file knows only the
// threads that began with it. The first line of Codex's own file of the thread has them, also for a fork.

const (
	noToolsWarning = "this thread began without the sidecar's tools, and Codex cannot add any to it. " +
		"Start a new thread to use them."
	noFinderWarning = "this thread began without find_tools and call_tool, so it cannot get tools that were " +
		"added since. Start a new thread to use them."
)

// warnOfMissingToolsLocked tells the person, once, if a thread that was resumed or forked cannot
// reach the tools that a new one would. It says nothing if the thread's file does not show that.
func (s *session) warnOfMissingToolsLocked(t *thread, ours protocol.Declaration) {
	if t.toolsChecked || t.file == "" || len(ours.DynamicTools) == 0 {
		return
	}
	t.toolsChecked = true
	file := t.file
	onRecord := len(t.tools) > 0
	s.lookUps.Go(func() {
		first, err := readFirstTools(file)
		if err != nil {
			s.options.Log.Debug().Err(err).Str("thread", t.id).Msg("cannot read the thread's first tools")
			return
		}
		hasSome := onRecord || first.namespaces[protocol.Namespace] || first.namespaces[protocol.DeferredNamespace]
		warning := noToolsWarning
		switch {
		case first.tools[protocol.ToolFindTools] && first.tools[protocol.ToolCallTool]:
			return
		case hasSome && ours.Versions == nil: // A new thread would have no find_tools either.
			return
		case hasSome:
			warning = noFinderWarning
		}
		s.locked(func() {
			if !s.suspended {
				s.options.Log.Warn().Str("thread", t.id).Msg(warning)
				s.tellPersonLocked(t.id, warning)
			}
		})
	})
}

// readFirstTools returns the names of the tools with which a thread began.
func readFirstTools(path string) (clientNames, error) {
	file, err := openThreadFile(path)
	if err != nil {
		return clientNames{}, err
	}
	defer file.Close() //nolint:errcheck // It is only read.
	lines := bufio.NewScanner(file)
	lines.Buffer(nil, maxRecordLine)
	lines.Scan() // A line that could not be read is no JSON.
	record, err := wire.Decode[struct {
		Type    string `json:"type"`
		Payload struct {
			Tools []clientTool `json:"dynamic_tools"`
		} `json:"payload"`
	}](lines.Bytes())
	if err != nil || record.Type != "session_meta" {
		return clientNames{}, fmt.Errorf("%s does not begin with the thread's settings", path)
	}
	return namesOf(record.Payload.Tools), nil
}
