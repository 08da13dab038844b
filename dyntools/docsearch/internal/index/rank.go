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
// heading counts twice, and a document's name adds a score of its own.
func (x *Index) ByWords(ctx context.Context, query string, limit int) (Ranking, error) {
	match := expression(query)
	if match == "" {
		return nil, nil
	}
	ranking, err := x.rank(ctx, `SELECT rowid, -bm25(passage_terms, 2, 1)
		FROM passage_terms WHERE passage_terms MATCH ? ORDER BY rowid`, match)
	if err != nil {
		return nil, err
	}
	firstPassages, err := x.scoreNames(ctx, match, ranking)
	ranking = append(ranking, firstPassages...)
	slices.SortFunc(ranking, func(a, b ranked) int {
		return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.id, b.id))
	})
	return ranking[:min(limit, len(ranking))], err
}

// scoreNames scores the documents whose names match, and adds each score to that document's
// passages in found, which must be sorted by id. For a document with no passage in found, it
// returns the document's first passage with that score.
//
// Names are not indexed with each passage, because the name of a long document would then
// count as a common word, and its passages would crowd out all others.
func (x *Index) scoreNames(ctx context.Context, match string, found Ranking) (firstPassages Ranking, err error) {
	place := func(id int64) int {
		at, _ := slices.BinarySearchFunc(found, id, func(r ranked, id int64) int { return cmp.Compare(r.id, id) })
		return at
	}
	err = x.each(ctx, func(rows *sql.Rows) error {
		var score float64
		var first, last sql.NullInt64
		if err := rows.Scan(&score, &first, &last); err != nil || !first.Valid {
			return err
		}
		own := found[place(first.Int64):place(last.Int64+1)]
		for i := range own {
			own[i].score += score
		}
		if len(own) == 0 {
			firstPassages = append(firstPassages, ranked{first.Int64, score})
		}
		return nil
	}, `SELECT -bm25(name_terms),
		(SELECT min(id) FROM passages WHERE document = name_terms.rowid),
		(SELECT max(id) FROM passages WHERE document = name_terms.rowid)
		FROM name_terms WHERE name_terms MATCH ?`, match)
	return firstPassages, err
}

// ByMeaning ranks every passage by its cosine to a vector.
func (x *Index) ByMeaning(ctx context.Context, vector []float32, limit int) (Ranking, error) {
	if x.dimensions == 0 || isZero(vector) {
		return nil, nil
	}
	if err := x.checkDimensions(vector); err != nil {
		return nil, err
	}
	return x.rank(ctx, `SELECT passage, 1 - vec_distance_cosine(embedding, ?)
		FROM vectors ORDER BY 2 DESC, passage LIMIT ?`, blob(vector), limit)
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
				place[r.id] = len(fused)
				fused = append(fused, ranked{id: r.id})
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
		}
		if len(rows) == 0 {
			return nil, errors.New("a ranked passage is missing")
		}
		hits = append(hits, Hit{rows[0], r.score})
	}
	return hits, nil
}
