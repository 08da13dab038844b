package codexremote

import (
	"fmt"
	"regexp"

	"github.com/toolsidecar/toolsidecar/protocol"
	"github.com/toolsidecar/toolsidecar/protocol/writable"
)

type listParams struct {
	Cursor             string   `json:"cursor,omitzero"`
	Limit              int      `json:"limit"`
	SortKey            string   `json:"sortKey"`
	SourceKinds        []string `json:"sourceKinds"`
	Providers          []any    `json:"modelProviders"`
	CurrentAccountOnly bool     `json:"currentAccountOnly"`
	SearchTerm         string   `json:"searchTerm,omitzero"`
}

type threadList struct {
	Threads []struct {
		ID   string `json:"id"`
		Name string `json:"name"`
	} `json:"data"`
	NextCursor string `json:"nextCursor"`
}

// findThread returns the id of the thread to resume or fork, or "" if there is none.
func (a *Adapter) findThread(s settings) (string, error) {
	job := a.plan.job
	params := listParams{Limit: 100, SortKey: "updated_at"}
	params.SourceKinds = []string{"cli", "vscode", "exec", "appServer", "unknown"}
	switch {
	case job.Last:
		params.Providers = []any{s.provider()}
		params.CurrentAccountOnly = true
	case job.Thread == "" || isUUID(job.Thread):
		return job.Thread, nil
	default:
		params.SearchTerm = job.Thread
	}
	for {
		page, err := ask[threadList](a, "thread/list", params)
		if err != nil {
			return "", fmt.Errorf("list the threads: %w", err)
		}
		for _, t := range page.Threads {
			isWanted := job.Last || t.Name == job.Thread
			if isWanted && (job.All || writable.SameFile(a.lastFolder(t.ID), a.plan.folder)) {
				return t.ID, nil
			}
		}
		if page.NextCursor == "" || page.NextCursor == params.Cursor {
			return "", nil
		}
		params.Cursor = page.NextCursor
	}
}

// lastFolder asks for a thread's latest folder, since the list has its first. It is "" if there is no such thread.
func (a *Adapter) lastFolder(id string) string {
	read, _ := ask[struct {
		Thread protocol.Thread `json:"thread"`
	}](a, "thread/read", protocol.ThreadParams{ThreadID: id})
	return read.Thread.Cwd
}

func isUUID(word string) bool {
	return regexp.MustCompile(`^[[:xdigit:]]{8}(-?[[:xdigit:]]{4}){3}-?[[:xdigit:]]{12}$`).MatchString(word)
}
