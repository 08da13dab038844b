//go:build unix

package crash

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// programCode makes rounds of calls, each round at once, and prints what each call gave. A call's
// note holds a random number, the time, and the order of the results so far. So a replay
// diverges unless it is given all three as they were.
const programCode = `const results = {};
for (const round of %s) {
  await Promise.all(round.map(async ([tool, task]) => {
    const note = [Math.random(), Date.now(), Object.keys(results)].join();
    results[task] = await tools[tool]({task, note});
  }));
}
text("` + resultsLabel + `" + JSON.stringify(results));`

const resultsLabel = "results: "

func (h *host) randomRounds() [][]tool {
	rounds := make([][]tool, 1+h.dice.IntN(3))
	for i := range rounds {
		for range 1 + h.dice.IntN(3) {
			rounds[i] = append(rounds[i], pick(h, tools()))
		}
	}
	return rounds
}

// writeProgram gives a program its code, and a task for each call that it makes.
func (h *host) writeProgram(program *task, rounds [][]tool) {
	named := make([][][2]string, len(rounds))
	for i, round := range rounds {
		for _, t := range round {
			child := h.newTask(program.thread, t, h.randomRefusal(t))
			child.parent = program
			program.children = append(program.children, child)
			named[i] = append(named[i], [2]string{t.name, child.name})
		}
	}
	program.code = "// " + program.name + "\n" + fmt.Sprintf(programCode, encode(h, named))
}

// hearProgram takes a program's outcome, which holds those of its calls.
func (h *host) hearProgram(program *task, p *process, result protocol.CallResult) outcome {
	_, printed, _ := strings.Cut(result.Text(), resultsLabel)
	if !result.Success || printed == "" {
		return program.read(result)
	}
	results := decode[map[string]json.RawMessage](h, []byte(printed))
	for _, child := range program.children {
		switch value := results[child.name]; {
		case value == nil:
			return garbled
		case value[0] == '"':
			h.hear(child, p, resultOf(true, decode[string](h, value)))
		default:
			h.hear(child, p, resultOf(false, decode[map[string]string](h, value)["error"]))
		}
	}
	return completed
}
