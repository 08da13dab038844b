package trust

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
)

// Question asks a person to trust a config.
type Question struct {
	// Path is the config's, and Project says that it is a project's file.
	Path    string
	Project bool
	// Content is what a yes would cover, and Before what was trusted until now.
	Content, Before Content
	// Connections are those of the user that a project's tools use.
	Connections []string
}

// QuestionAbout returns the question about a config as it was read. The caller sets Before.
func QuestionAbout(path string, cfg *config.Config, project bool) Question {
	q := Question{Path: path, Project: project, Content: ContentOf(cfg)}
	if project {
		q.Connections = cfg.UsedConnections()
	}
	return q
}

// Title is the question in one line.
func (q Question) Title() string {
	path := strings.ReplaceAll(q.Path, "\n", `\n`) // A clone names its own folders.
	switch {
	case !q.Project && q.Before.Files == nil:
		return fmt.Sprintf("Trust your config as it is now, in %s?", path)
	case !q.Project:
		return fmt.Sprintf("Trust the change to your config, %s?", path)
	case q.Before.Files == nil:
		return fmt.Sprintf("Trust this project's tools, in %s?", path)
	}
	return fmt.Sprintf("Trust the change to this project's tools, in %s?", path)
}

// Body has all that a person must see before a yes. Each line of a file begins with a mark, so
// that none can pass for a line of the question.
func (q Question) Body() string {
	parts := []string{"Tools run as you, outside Codex's sandbox. An agent or a clone may have written what follows."}
	if len(q.Connections) > 0 {
		parts = append(parts, "It uses your connections: "+strings.Join(q.Connections, ", ")+".")
	}
	parts = append(parts, q.files()...)
	parts = append(parts, q.scripts()...)
	const scope = "A yes covers this content, the files that it includes and the scripts that it names. " +
		"What those scripts or programs load in turn is not covered."
	return strings.Join(append(parts, scope), "\n\n")
}

// files shows each new file whole, and of each other what has changed.
func (q Question) files() (parts []string) {
	for _, file := range q.Content.Files {
		name := fmt.Sprintf("%q", q.Content.shortPath(file.Path))
		switch before, had := q.Before.text(file.Path); {
		case !had:
			parts = append(parts, name+":\n"+asAdded(file.Text))
		case !bytes.Equal(before, file.Text):
			parts = append(parts, name+" has changed:\n"+changes(before, file.Text, true))
		}
	}
	for _, file := range q.Before.Files {
		if _, has := q.Content.text(file.Path); !has {
			parts = append(parts, fmt.Sprintf("%q is no longer used.", q.Before.shortPath(file.Path)))
		}
	}
	return parts
}

func asAdded(text []byte) string {
	return "+" + strings.ReplaceAll(strings.TrimSuffix(string(text), "\n"), "\n", "\n+")
}

// changes returns a unified diff. Each hunk is headed by its line and, in a config, by the table that it begins in.
func changes(before, after []byte, isConfig bool) string {
	const headerLines = 3
	tables := tablesByLine(after)
	lines := strings.Split(strings.TrimSuffix(string(diff.Diff("", before, "", after)), "\n"), "\n")[headerLines:]
	for i, line := range lines {
		var oldStart, oldCount, start int
		if _, err := fmt.Sscanf(line, "@@ -%d,%d +%d", &oldStart, &oldCount, &start); err == nil {
			start = max(start, 1)
			lines[i] = fmt.Sprintf("@ line %d", start)
			if isConfig && tables[start-1] != "" {
				lines[i] += " " + tables[start-1]
			}
		}
	}
	return strings.Join(lines, "\n")
}

// tablesByLine returns, for each line, the last one up to it that looks like a table's header.
func tablesByLine(text []byte) (tables []string) {
	var table string
	for line := range strings.SplitSeq(string(text), "\n") {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, "[") {
			table = line
		}
		tables = append(tables, table)
	}
	return tables
}
