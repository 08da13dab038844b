package program

import (
	"fmt"
	"strings"

	"github.com/toolsidecar/toolsidecar/protocol"
)

const guide = "Run a JavaScript program that calls the tools below. " +
	"Only what it prints comes back, so use it to make many calls and keep just what you need.\n" +
	"- Write plain JavaScript, with no type annotations. Top-level await works. Promise.all makes calls at once. " +
	"Calls that you do not await still finish, unless the program fails.\n" +
	"- A call that fails or is refused does not throw: it resolves to {error}. Check for that.\n" +
	"- text(value) and console.log print a line, as JSON unless it is a string. " +
	"A top-level return prints its value. If nothing is printed, the last expression's value is.\n" +
	"- Integers past 2^53 are BigInts, in results and from JSON.parse. Write them as 9007199254740993n.\n" +
	"- There are no files, network, timers, modules or Intl, and nothing is kept between programs. " +
	"The limits are %d calls, %s of memory, and a timeout that leaves out waits for calls."

const globals = `declare function text(value: unknown): void;
/** Shows an image, given as a data: URL. A tool's image is such a URL. */
declare function image(url: string): void;
type Failure = { error: string; details?: unknown };
`

func (r *runner) describe(callable []protocol.Tool) string {
	types := &typeScript{taken: map[string]bool{"Failure": true}}
	var signatures strings.Builder
	for _, tool := range callable {
		signatures.WriteString(types.signature(tool))
	}
	prose := strings.TrimSpace(r.Description + "\n\n" + fmt.Sprintf(guide, r.MaxCalls, size(r.Memory)))
	declarations := globals + strings.Join(types.aliases, "") + "declare const tools: {\n" + signatures.String() + "};"
	return prose + "\n\n```ts\n" + declarations + "\n```"
}
