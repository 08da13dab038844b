package mcpserver

import (
	"cmp"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/rpc/internal/wire"
)

// A thread's folder may have a project, with tools and wrapped servers of its own. The catalog is
// that of the server's folder, for which "" stands here.

// elsewhere is what is known of a call whose thread works in another folder than the server's.
type elsewhere struct {
	folder string
	tool   *protocol.Tool // It is nil if there is none of the call's name, so far.
}

// unlessOwn returns "" for the server's folder.
func (s *server) unlessOwn(folder string) string {
	if folder == s.cwd {
		return ""
	}
	return folder
}

// locate notes where a call's thread works.
func (s *server) locate(c *call, folder string) {
	if s.unlessOwn(folder) == "" {
		c.elsewhere.Store(nil)
		return
	}
	c.elsewhere.Store(&elsewhere{folder: folder, tool: s.rt.ToolIn(folder, c.params.Tool)})
}

func (c *call) folder() string {
	if e := c.elsewhere.Load(); e != nil {
		return e.folder
	}
	return ""
}

// toolOf returns nil if a call's tool is not known.
func (s *server) toolOf(c *call) *protocol.Tool {
	if e := c.elsewhere.Load(); e != nil {
		return e.tool
	}
	return s.catalog.tool(c.params.Tool)
}

// folderToList returns the folder whose tools a client is shown: the one that the request names, or else
// the one where its latest call was made.
func (s *server) folderToList(from *client, m meta) string {
	from.placing.Lock()
	defer from.placing.Unlock()
	from.listedIn = cmp.Or(m.cwd(), from.placed.Cwd, s.cwd)
	return s.unlessOwn(from.listedIn)
}

// announceMove tells a client whose thread has come to a folder that has other tools than it has listed.
// The client's placing must be held.
func (s *server) announceMove(from *client, folder string) {
	before := from.listedIn
	if before == "" || before == folder || s.rt.SameToolsIn(before, folder) {
		return
	}
	from.listedIn = ""
	changes := []string{methodToolsChanged}
	for method, change := range listChanges() {
		if listersOf(s.rt.ServersIn(before), method) != listersOf(s.rt.ServersIn(folder), method) {
			changes = append(changes, change)
		}
	}
	defer s.door.Wake()
	s.mu.Lock()
	defer s.mu.Unlock()
	from.directory = nil
	for _, change := range changes {
		from.announceLocked(change)
	}
}

// announceLocked tells a client that a list has changed, if it has listed the tools or has subscribed.
func (c *client) announceLocked(change string) {
	if c.wantsChanges {
		send(c.out, wire.Message{Method: change})
	}
	for _, sub := range c.subscriptions {
		sub.offerLocked(change, object{})
	}
}
