//go:build unix

package codex

import "testing"

func TestProgramsCallIsApprovedThroughClient(t *testing.T) {
	eachMode(t, func(t *testing.T, r *rig) {
		r.editTools("[tools.deploy]\n", "[tools.js]\ntype = 'program'\n\n[tools.deploy]\nallowed_callers = ['programmatic']\n")
		c := r.proxy()
		thread := c.newThread()
		turn, q := c.turn(thread)
		q.wantDirect("sidecar.js")
		contains(t, "the description", q.direct()["sidecar.js"].Description, "deploy(args: {", "service: string;")
		q.reply(direct("call", "sidecar.js", `{"code":"for (const service of ['search', 'billing']) text(await tools.deploy({service}))"}`))

		c.answer(c.await(methodUserInput, thread, turn, "deploy", "search"), "Deny")
		prompt := c.await(methodUserInput, thread, turn, "deploy", "billing")
		r.wantEffects()
		c.answer(prompt, "Approve")
		q = r.model.next()
		contains(t, "the result", q.output("call"), `{"error":"`+notApproved, "deployed billing")
		c.finish(q)
		r.wantEffects("billing")
	})
}
