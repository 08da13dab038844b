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

// firstWait is how long a search waits for a missing index. By then a small index is ready,
// and for a large one the number of documents is known.
const firstWait = time.Second

// openIndex returns the source's index, and a note about it for the model. If the index is
// missing or was built with other settings, it starts an init job.
func (c *collection) openIndex(ctx context.Context, call *dyntools.Call) (x *index.Index, note string, err error) {
	x, err = index.Open(ctx, c.folder(call.Dir()))
	switch {
	case errors.Is(err, index.ErrMissing):
		return c.awaitIndex(ctx, call)
	case err != nil || x.Recipe == c.recipe():
		return x, "", err
	}
	const outdated = "The index was built with other settings"
	job, earlier, err := c.startInitJob(ctx, call)
	if err != nil {
		return x, fmt.Sprintf("%s, and cannot be rebuilt now: %v", outdated, err), nil
	}
	return x, fmt.Sprintf("%s, and is being rebuilt: %s.%s", outdated, describeProgress(job), earlier), nil
}

// startInitJob starts an init job, unless one is running. If the previous one failed, earlier
// is a sentence that says so, since this one may well fail too.
func (c *collection) startInitJob(
	ctx context.Context, call *dyntools.Call,
) (job protocol.InitJob, earlier string, err error) {
	last, err := call.LastInit(ctx)
	if err != nil {
		return job, "", err
	}
	if last != nil && last.ErrorDetail != nil {
		const format = " The attempt before this one failed (%s). A person can run: toolsidecar init %s"
		earlier = fmt.Sprintf(format, *last.ErrorDetail, c.Name)
	}
	job, err = call.Prepare(ctx)
	return job, earlier, err
}

// awaitIndex starts an init job for a missing index, and waits for it up to firstWait.
func (c *collection) awaitIndex(ctx context.Context, call *dyntools.Call) (*index.Index, string, error) {
	job, earlier, err := c.startInitJob(ctx, call)
	deadline := time.Now().Add(firstWait)
	for err == nil && job.State.Active() && time.Now().Before(deadline) {
		time.Sleep(firstWait / 40)
		var latest *protocol.InitJob
		latest, err = call.LastInit(ctx)
		if latest != nil {
			job = *latest
		}
	}
	if err != nil {
		return nil, "", notice("The documents have no index yet, and it cannot be built now: " + err.Error())
	}
	x, err := index.Open(ctx, c.folder(call.Dir()))
	if errors.Is(err, index.ErrMissing) {
		err = notReady(job, earlier)
	}
	return x, fmt.Sprintf("The index was built for this search: %s.", describeProgress(job)), err
}

// notice is a failure that is written for the model, in whole sentences.
type notice string

func (n notice) Error() string { return string(n) }

func notReady(job protocol.InitJob, earlier string) error {
	if job.ErrorDetail != nil {
		return notice("The documents have no index, because indexing failed: " + *job.ErrorDetail)
	}
	const format = "The index is not ready yet. Indexing is in progress: %s. Search again later.%s"
	return notice(fmt.Sprintf(format, describeProgress(job), earlier))
}

func describeProgress(job protocol.InitJob) string {
	if job.Progress.TotalDocuments == 0 {
		return "0 documents so far"
	}
	return fmt.Sprintf("%d of %s", job.Progress.DocumentsProcessed, counted(job.Progress.TotalDocuments, "document"))
}
