package index

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
)

// Ranking is a list of passages, best first.
type Ranking []ranked

type ranked struct {
	id    int64
	score float64
}

// ByWords ranks by BM25 the passages that have any of a query's words. A word in a
// heading counts twice.
func (x *Index) ByWords(ctx context.Context, query string, limit int) (Ranking, error) {
	match := expression(query)
	if match == "" {
		return nil, nil
	}
	return x.rank(ctx, `SELECT rowid, -bm25(terms, 2, 1) FROM terms WHERE terms MATCH ? ORDER BY 2 DESC, rowid LIMIT ?`, match, limit)
}

// ByMeaning ranks every passage by its cosine to a vector.
func (x *Index) ByMeaning(ctx context.Context, vector []float32, limit int) (Ranking, error) {
	if x.dimensions == 0 || isZero(vector) {
		return nil, nil
	}
	if err := x.checkDimensions(vector); err != nil {
		return nil, err
	}
	return x.rank(ctx, `SELECT rowid, 1 - distance FROM vectors WHERE embedding MATCH ? AND k = ? ORDER BY distance`, blob(vector), limit)
}

func (x *Index) rank(ctx context.Context, query string, arguments ...any) (ranking Ranking, err error) {
	err = x.each(ctx, func(rows *sql.Rows) error {
		var r ranked
		err := rows.Scan(&r.id, &r.score)
		ranking = append(ranking, r)
		return err
	}, query, arguments...)
	return ranking, err
}

// Fuse joins rankings by reciprocal rank, with the usual constant. That needs no
// common scale, which BM25 and a cosine lack. A tie goes to the earlier ranking.
func Fuse(rankings ...Ranking) Ranking {
	const k = 60
	var fused Ranking
	place := map[int64]int{}
	for _, ranking := range rankings {
		for i, r := range ranking {
			if _, seen := place[r.id]; !seen {
				place[r.id], fused = len(fused), append(fused, ranked{id: r.id})
			}
			fused[place[r.id]].score += 1 / float64(k+i+1)
		}
	}
	slices.SortStableFunc(fused, func(a, b ranked) int { return cmp.Compare(b.score, a.score) })
	return fused
}

// Empty reports whether the index is known to have no passage.
func (x *Index) Empty() bool {
	rows, err := x.rows(`LIMIT 1`)
	return err == nil && len(rows) == 0
}

// Hit is a passage that was found.
type Hit struct {
	Row
	Score float64
}

// Hits returns the first passages of a ranking.
func (x *Index) Hits(ranking Ranking, limit int) ([]Hit, error) {
	var hits []Hit
	for _, r := range ranking[:min(limit, len(ranking))] {
		rows, err := x.rows(`WHERE p.id = ?`, r.id)
		if err != nil {
			return nil, err
		} else if len(rows) == 0 {
			return nil, errors.New("a ranked passage is missing")
		}
		hits = append(hits, Hit{rows[0], r.score})
	}
	return hits, nil
}
