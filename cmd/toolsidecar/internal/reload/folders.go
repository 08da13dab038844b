package reload

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/trust"
	"github.com/toolsidecar/toolsidecar/protocol/writable"
)

// maxRecentFolders bounds the folders in which a new project's file is looked for at each poll.
// Any other is looked in when a thread next uses it.
const maxRecentFolders = 64

// folders knows where threads work, and what agents can write. It is safe for concurrent use.
type folders struct {
	mu     sync.Mutex
	recent *simplelru.LRU[string, lookup]
	// served has each folder of a thread, and roots each that a sandboxed agent can write.
	served, roots map[string]bool
}

// lookup is the project's file that was found for a folder, or "".
type lookup struct {
	project string
	at      time.Time
	// seenAt is when that file was last there.
	seenAt time.Time
}

// next looks again. A file that has only just gone still counts, since an editor may be replacing it.
func (last lookup) next(cwd string) lookup {
	now := time.Now()
	project := trust.FindProject(cwd)
	if last.project != "" && project != last.project && now.Sub(last.seenAt) < quietTime {
		last.at = now
		return last
	}
	return lookup{project: project, at: now, seenAt: now}
}

func newFolders() *folders {
	f := &folders{served: map[string]bool{}, roots: map[string]bool{}}
	f.recent, _ = simplelru.NewLRU[string, lookup](maxRecentFolders, nil) // It fails only for a size below 1.
	return f
}

// projectOf returns the path of a folder's project's file, or "".
func (f *folders) projectOf(cwd string) string {
	f.mu.Lock()
	defer f.mu.Unlock()
	found, _ := f.recent.Get(cwd)
	if time.Since(found.at) > 2*pollInterval {
		found = found.next(cwd)
		f.recent.Add(cwd, found)
	}
	return found.project
}

// lookAgain returns the projects of the recent folders, and whether one's has become another.
func (f *folders) lookAgain() (projects []string, changed bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, cwd := range f.recent.Keys() { // They come oldest first, so adding each again keeps their order.
		last, _ := f.recent.Peek(cwd)
		found := last.next(cwd)
		f.recent.Add(cwd, found)
		projects = append(projects, found.project)
		changed = changed || found.project != last.project
	}
	return projects, changed
}

// addServed notes that a thread works in a folder.
func (f *folders) addServed(cwd string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.served[cwd] = true
}

// addRoots notes folders that a sandboxed agent can write.
func (f *folders) addRoots(roots []string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, root := range roots {
		f.roots[root] = true
	}
}

// rootHolding returns a folder that a sandboxed agent can write and that holds one of the paths, or "".
func (f *folders) rootHolding(paths ...string) string { return f.holding(f.roots, paths) }

// servedHolding returns a thread's folder that holds one of the paths, or "".
func (f *folders) servedHolding(paths ...string) string { return f.holding(f.served, paths) }

func (f *folders) holding(set map[string]bool, paths []string) string {
	f.mu.Lock()
	candidates := slices.Sorted(maps.Keys(set))
	f.mu.Unlock()
	for _, path := range paths {
		if folder := writable.RootOf(candidates, path); folder != "" {
			return folder
		}
	}
	return ""
}
