package proxy

import "testing"

func TestSubAgentsQuestionOutlivesTheUnloadingOfItsParent(t *testing.T) {
	r := start(t, "deploy").begin()
	r.callIn("child", "V", 1, "sidecar.deploy", `{}`)
	r.codex.reply(r.codex.expect(methodThreadRead), `{"thread":{"id":"child","parentThreadId":"T"}}`)
	r.client.expect(methodUserInput)
	r = r.restart("deploy")
	prompt := r.client.expect(methodUserInput)
	r.codex.send(`{"method":"thread/closed","params":{"threadId":"T"}}`)
	r.withdrawn(prompt)
	r.client.expect("thread/closed")
	r.quiet()
	same(t, r.resume().client.expect(methodUserInput).at("params", "threadId"), `"T"`)
}
