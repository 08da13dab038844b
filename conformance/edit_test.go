//go:build unix

package conformance

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

var editRounds = flag.Int("edit-rounds", 8, "how many sidecars to kill while people edit and cancel their calls")

// decided is a call that a person has edited, and has perhaps cancelled just after.
type decided struct {
	name, question string
	// cancelledAs is the state that the cancel reported, if it was taken.
	cancelledAs string
}

// reply passes over the messages before the reply with an id.
func (c client) reply(id string) string {
	c.t.Helper()
	for {
		if m := c.next(); string(m.ID) == `"`+id+`"` {
			return m.Line
		}
	}
}

// A sidecar is killed at a random point while its calls are edited, run and cancelled.
func TestEditsAndCancelsAcrossKills(t *testing.T) {
	t.Parallel()
	dice := rand.New(rand.NewPCG(1, 15))
	dir := newWorkspace(t, "")
	endings := map[string]int{}
	for round := range *editRounds {
		calls := decideAndKill(t, dir, dice, round)
		heir := serve(t, dir)
		for _, call := range calls {
			heir.call(call.name, call.name, "deploy")
			endings[call.check(t, heir.reply(call.name), effectsIn(t, dir))]++
		}
		heir.rest()
	}
	t.Log(endings)
	if endings["completed"] == 0 || endings["cancelled"] == 0 {
		t.Errorf("the calls ended only as %v", endings)
	}
}

func decideAndKill(t *testing.T, dir string, dice *rand.Rand, round int) []decided {
	owner, other := serve(t, dir), serve(t, dir)
	calls := make([]decided, 12)
	for i := range calls {
		calls[i].name = fmt.Sprintf("c%d-%d", round, i)
		owner.call(calls[i].name, calls[i].name, "deploy")
		calls[i].question = owner.expect(`{"params":{"id":"?ID"}}`)["ID"]
	}
	killAt := dice.IntN(len(calls))
	for i := range calls {
		call := &calls[i]
		person := other
		if i <= killAt && dice.IntN(2) == 0 { // The owner itself acts on an answer at once.
			person = owner
		}
		edit := object{"id": call.question, "action": "submit", "arguments": object{"name": call.name + "-edited"}}
		person.send("edit", "interaction/resolve", edit)
		_, err := match(`{"result":{"outcome":"accepted"}}`, person.reply("edit"))
		check(t, err)
		if i == killAt {
			owner.Close()
		}
		if dice.IntN(2) == 0 {
			other.send("cancel", "call/cancel", object{"id": call.question})
			captured, _ := match(`{"result":{"state":"?STATE"}}`, other.reply("cancel"))
			call.cancelledAs = captured["STATE"]
		}
	}
	other.rest()
	return calls
}

// check holds what the model is told of the call against its effects, and returns how it ended.
func (d decided) check(t *testing.T, told string, effects []string) string {
	t.Helper()
	runs := map[string]int{}
	for _, effect := range effects {
		runs[effect]++
	}
	edited := runs[d.name+"-edited"]
	ending := "unknown"
	fits := strings.Contains(told, "outcome is unknown") && edited <= 1
	switch {
	case d.cancelledAs == "cancelled":
		ending = "cancelled"
		fits = strings.Contains(told, "cancelled before it ran") && edited == 0
	case strings.Contains(told, `"success":true`):
		ending = "completed"
		fits = d.cancelledAs == "" && edited == 1
	}
	saysWhatRan := strings.Contains(told, "changed its arguments")
	if !fits || runs[d.name] > 0 || saysWhatRan == (ending == "cancelled") {
		t.Errorf("%+v ran %d times as edited and %d as sent, and the model got %s", d, edited, runs[d.name], told)
	}
	return ending
}
