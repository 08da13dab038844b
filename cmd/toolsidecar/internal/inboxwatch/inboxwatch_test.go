package inboxwatch

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// inbox pages as the runtime does, and keeps what a tracker has said of it.
type inbox struct {
	*testing.T
	open    []int
	last    int
	read    int
	told    map[int]bool
	tracker *Tracker
}

func newInbox(t *testing.T) *inbox {
	in := &inbox{T: t, told: map[int]bool{}}
	in.tracker = New(in.list)
	return in
}

func (in *inbox) ask(count int) {
	for range count {
		in.last++
		in.open = append(in.open, in.last)
	}
}

func (in *inbox) list(_ context.Context, params protocol.ListParams) (page protocol.InteractionList, _ error) {
	after, _ := strconv.Atoi(params.Cursor)
	start, _ := slices.BinarySearch(in.open, after+1)
	rest := in.open[start:]
	if len(rest) > params.Limit {
		rest = rest[:params.Limit]
		page.NextCursor = new(strconv.Itoa(rest[len(rest)-1]))
	}
	for _, n := range rest {
		page.Interactions = append(page.Interactions, protocol.Interaction{ID: strconv.Itoa(n)})
	}
	in.read += len(rest)
	return page, nil
}

func (in *inbox) hear(id string, open bool) error {
	n, _ := strconv.Atoi(id)
	if in.told[n] == open {
		in.Fatalf("told twice that %d is open: %v", n, open)
	}
	in.told[n] = true
	if !open {
		delete(in.told, n)
	}
	return nil
}

// look returns how many questions the tracker has read to catch up.
func (in *inbox) look() int {
	in.read = 0
	in.tracker.nextSearch = time.Time{}
	events := Events{
		Asked:   func(q protocol.Interaction) error { return in.hear(q.ID, true) },
		Settled: func(q Question) error { return in.hear(q.ID, false) },
	}
	if err := in.tracker.ReadNew(in.Context(), events); err != nil {
		in.Fatal(err)
	}
	if err := in.tracker.FindSettled(in.Context(), len(in.open), events); err != nil {
		in.Fatal(err)
	}
	if told := slices.Sorted(maps.Keys(in.told)); !slices.Equal(told, in.open) {
		in.Fatalf("told of %v, and open are %v", told, in.open)
	}
	return in.read
}

func TestEachChangeIsToldOnce(t *testing.T) {
	in := newInbox(t)
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		in.ask(random.IntN(3) * random.IntN(pageSize))
		share := []float64{0, 0.01, 0.2, 1}[random.IntN(4)]
		in.open = slices.DeleteFunc(in.open, func(int) bool { return random.Float64() < share })
		in.look()
	}
}

func TestAChangeDoesNotReadTheWholeInbox(t *testing.T) {
	in := newInbox(t)
	in.ask(10_000)
	in.look()
	for name, change := range map[string]func(){
		"nothing":            func() {},
		"a new question":     func() { in.ask(1) },
		"the oldest settled": func() { in.open = in.open[1:] },
	} {
		if change(); in.look() > 2*pageSize {
			t.Errorf("%s: %d were read", name, in.read)
		}
	}
}
