package docsearch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/docsearch/internal/index"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// firstWait is how long a search waits for a missing index. A small one is ready
// by then, and of a large one the size is known.
const firstWait = time.Second

// openIndex returns an index of the source, and what the model should know of it.
// Unless that is the index which the config describes, it starts a job.
func (c *collection) openIndex(ctx context.Context, call *dyntools.Call) (x *index.Index, note string, err error) {
	x, err = c.openOwn(ctx, call)
	switch {
	case errors.Is(err, index.ErrMissing):
		return c.awaitIndex(ctx, call)
	case err != nil || x.Recipe == c.recipe():
		return x, "", err
	}
	const outdated = "The index was built with other settings"
	job, err := call.Prepare(ctx)
	if err != nil {
		return x, fmt.Sprintf("%s, and cannot be rebuilt now: %v", outdated, err), nil
	}
	return x, fmt.Sprintf("%s, and is being rebuilt: %s.", outdated, howFar(job)), nil
}

// openOwn never answers from another source's index, as another config with the
// same tool name may have left.
func (c *collection) openOwn(ctx context.Context, call *dyntools.Call) (*index.Index, error) {
	x, err := index.Open(ctx, call.Dir())
	if err == nil && x.Recipe.Source != c.source.Identity() {
		x.Close()
		return nil, index.ErrMissing
	}
	return x, err
}

func (c *collection) awaitIndex(ctx context.Context, call *dyntools.Call) (*index.Index, string, error) {
	earlier, err := call.LastInit(ctx)
	if err != nil {
		return nil, "", err
	}
	job, err := call.Prepare(ctx)
	for deadline := time.Now().Add(firstWait); err == nil && job.State.Active() && time.Now().Before(deadline); {
		time.Sleep(firstWait / 40)
		var latest *protocol.InitJob
		if latest, err = call.LastInit(ctx); latest != nil {
			job = *latest
		}
	}
	if err != nil {
		return nil, "", notice("The documents have no index yet, and it cannot be built now: " + err.Error())
	}
	x, err := c.openOwn(ctx, call)
	if errors.Is(err, index.ErrMissing) {
		err = notReady(c.Name, job, earlier)
	}
	return x, fmt.Sprintf("The index was built for this search: %s.", howFar(job)), err
}

// notice is a failure that is written for the model, in whole sentences.
type notice string

func (n notice) Error() string { return string(n) }

func notReady(tool string, job protocol.InitJob, earlier *protocol.InitJob) error {
	if job.ErrorDetail != nil {
		return notice("The documents have no index, because indexing failed: " + *job.ErrorDetail)
	}
	text := fmt.Sprintf("The index is not ready yet. Indexing is in progress: %s. Search again later.", howFar(job))
	if earlier != nil && earlier.ErrorDetail != nil {
		text += fmt.Sprintf(" The attempt before this one failed (%s). A person can run: toolsidecar init %s", *earlier.ErrorDetail, tool)
	}
	return notice(text)
}

func howFar(job protocol.InitJob) string {
	if job.Progress.TotalDocuments == 0 {
		return "0 documents so far"
	}
	return fmt.Sprintf("%d of %s", job.Progress.DocumentsProcessed, counted(job.Progress.TotalDocuments, "document"))
}
