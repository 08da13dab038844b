package docsearch

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/dyntools/docsearch/internal/index"
)

// wordQuery holds the arguments of a tool without embeddings.
type wordQuery struct {
	Query string `json:"query" jsonschema:"minLength=1,maxLength=10000" jsonschema_description:"What to look for, as plain words or a question."`
	Limit int    `json:"limit" jsonschema:"minimum=1,maximum=200,default=5" jsonschema_description:"The most passages to return."`
}

// query holds the arguments of a tool with embeddings.
type query struct {
	wordQuery
	Mode mode `json:"mode,omitempty" jsonschema:"enum=hybrid,enum=bm25,enum=semantic" jsonschema_description:"Rank by words (bm25), by meaning (semantic) or, by default, both."`
}

type mode string

const (
	bm25     mode = "bm25"
	semantic mode = "semantic"
	hybrid   mode = "hybrid"
)

type answer struct {
	Mode    mode     `json:"mode" jsonschema:"enum=hybrid,enum=bm25,enum=semantic"`
	Note    string   `json:"note,omitempty"`
	Results []result `json:"results"`
}

type result struct {
	Source   string   `json:"source"`
	Headings []string `json:"headings"`
	Text     string   `json:"text"`
	Score    float64  `json:"score"`
}

const (
	// fusionDepth is how far down each ranking the hybrid one looks, at least.
	fusionDepth = 100
	// queryTimeout is how long a query waits for its vector.
	queryTimeout = 20 * time.Second
)

func (c *collection) searchWords(ctx context.Context, call *dyntools.Call, q wordQuery) (answer, error) {
	return c.search(ctx, call, query{q, bm25})
}

func (c *collection) search(ctx context.Context, call *dyntools.Call, q query) (answer, error) {
	x, note, err := c.openIndex(ctx, call)
	if err != nil {
		return answer{}, err
	}
	defer x.Close()
	a := answer{Mode: cmp.Or(q.Mode, hybrid), Note: note}
	if x.Recipe.Model != c.recipe().Model { // the index is being rebuilt, as the note says
		a.Mode = bm25
	}
	ranking, err := c.rank(ctx, x, q, &a)
	if err != nil {
		return answer{}, err
	}
	hits, err := x.Hits(ranking, q.Limit)
	if err != nil {
		return answer{}, damaged(ctx, err)
	}
	for _, hit := range hits {
		a.Results = append(a.Results, result{
			Source:   strings.ToValidUTF8(hit.Document, "\ufffd"),
			Headings: hit.Headings,
			Text:     hit.Text,
			Score:    roundScore(hit.Score),
		})
	}
	switch {
	case len(hits) > 0:
	case x.Empty():
		a.note("The index has no documents. A person can see why with: toolsidecar init --status " + c.Name)
	case !index.HasWords(q.Query):
		a.note("The query has no letters or digits.")
	}
	return a, nil
}

// roundScore keeps six digits. More would only cost the model tokens.
func roundScore(score float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(score, 'g', 6, 64), 64)
	return rounded
}

func (a *answer) note(text string) { a.Note = strings.TrimSpace(a.Note + " " + text) }

// rank ranks in the answer's mode. If the query cannot be embedded and no mode was
// asked for, it ranks by words and changes the answer to say so.
func (c *collection) rank(ctx context.Context, x *index.Index, q query, a *answer) (index.Ranking, error) {
	depth := q.Limit
	if a.Mode == hybrid {
		depth = max(depth, fusionDepth)
	}
	var byMeaning index.Ranking
	var err error
	if a.Mode != bm25 {
		byMeaning, err = c.byMeaning(ctx, x, q.Query, depth)
	}
	switch {
	case a.Mode == semantic || err != nil && (q.Mode != "" || ctx.Err() != nil):
		return byMeaning, err
	case err != nil:
		a.Mode = bm25
		a.note("Only words were matched: " + err.Error())
	}
	byWords, err := x.ByWords(ctx, q.Query, depth)
	if err != nil {
		return nil, damaged(ctx, err)
	}
	if a.Mode == hybrid {
		return index.Fuse(byWords, byMeaning), nil
	}
	return byWords, nil
}

func (c *collection) byMeaning(ctx context.Context, x *index.Index, text string, limit int) (index.Ranking, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	embedCtx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	vectors, err := c.model.Embed(embedCtx, []string{c.Embeddings.QueryPrefix + text})
	if err != nil {
		return nil, fmt.Errorf("the query could not be embedded: %w", err)
	}
	return x.ByMeaning(ctx, vectors[0], limit)
}

// damaged explains a failed read of the index, unless the read failed because ctx ended.
func damaged(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return fmt.Errorf("the index cannot be read (%w); a person can rebuild it with toolsidecar init --force", err)
}
