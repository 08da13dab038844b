package notify

import (
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/toolsidecar/toolsidecar/conformance/internal/sidecar"
)

func TestTheNextProcessSendsTheSameID(t *testing.T) {
	for name, fail := range map[string]func(*host, *request){
		"killed during the send": func(h *host, _ *request) { h.signal(syscall.SIGKILL) },
		"ended during the send":  func(h *host, _ *request) { h.quit() },
		"killed after a refusal": func(h *host, r *request) {
			r.status <- http.StatusInternalServerError
			h.awaitLog("500")
			h.signal(syscall.SIGKILL)
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, signed)
			h := m.serve()
			h.submit("c", "deploy", nil)
			first := m.next()
			fail(h, first)
			m.dropRequests()

			const replaced = "whsec_YW5vdGhlciBrZXksIGFmdGVyIGEgcm90YXRpb24="
			m.env = []string{"SIGNING=" + replaced}
			m.serve()
			again := m.answer(http.StatusOK)
			m.verify(again, replaced)
			m.equal(again.body, first.body)
		})
	}
}

// dropRequests forgets the retries of a process that has ended.
func (m *machine) dropRequests() {
	for len(m.requests) > 0 {
		<-m.requests
	}
}

func TestAShortCommandSendsWhatHasFailed(t *testing.T) {
	m := newMachine(t, signed)
	h := m.serve()
	h.submit("c", "deploy", nil)
	first := m.answer(http.StatusBadGateway)
	h.awaitLog("502")
	h.quit()
	m.dropRequests()
	m.start("call", "echo", `{"text": "hi"}`)
	m.equal(m.accept("question", "c").ID, first.ID)
}

func TestCommandsThatOnlyLookSendNothing(t *testing.T) {
	m := newMachine(t, signed)
	h := m.serve()
	h.submit("c", "deploy", nil)
	m.next()
	h.signal(syscall.SIGKILL)
	m.run("check")
	m.run("tools")
	m.equal(len(m.requests), 0)
}

func TestATargetThatHangsHoldsUpNoCallAndNoOtherTarget(t *testing.T) {
	m := newMachine(t, signed+"[[notify]]\ncommand = ['sh', '-c', 'cat > told']")
	h := m.serve()
	h.submit("c", "deploy", nil)
	held := m.next()
	m.equal(m.decode(m.awaitLine("told")).ID, held.ID)
	m.run("answer", held.Data.Question.ID)
	m.contains(h.reply("c"), `"success":true`)
	m.lacks(h.process.Stderr(), "not sent") // So the request has not timed out yet.
}

func TestLiveSidecarsSendEachNotificationOnce(t *testing.T) {
	const questions = 30
	m := newMachine(t, signed)
	hosts := []*host{m.serve(), m.serve(), m.serve("--agent", "other")}
	for i := range questions {
		hosts[i%len(hosts)].submit(fmt.Sprint("c", i), "deploy", nil)
	}
	calls := map[string]bool{}
	for range questions {
		calls[m.answer(http.StatusOK).Data.CallID] = true
	}
	m.equal(len(calls), questions)
	for _, h := range hosts {
		h.quit()
	}
	m.nothingIsLeft()
}

func TestOneThatIsAlwaysRefusedBlocksNoOther(t *testing.T) {
	m := newMachine(t, signed)
	h := m.serve()
	h.submit("refused", "deploy", nil)
	m.answer(http.StatusBadRequest)
	h.submit("later", "deploy", nil)
	for tries := 0; tries < 2; { // The later one fails once, so it must also get its turn among the retries.
		if m.answer(http.StatusBadRequest).Data.CallID == "later" {
			tries++
		}
	}
	m.equal(strings.Count(h.process.Stderr(), "not sent"), 1)
}

func TestAWorkerThatIsStillSendingHoldsUpNoOutcome(t *testing.T) {
	m := newMachine(t, signed)
	h := m.serve()
	h.submit("asks", "deploy", nil)
	m.next() // This keeps the sidecar busy, so it is the worker that sends the next.
	h.call("c", "job", nil)
	worker := m.awaitLine("started")
	m.write("go", "")
	held := m.next()
	for message := (sidecar.Message{}); message.Method != "call/completed"; {
		var err error
		message, err = h.process.Next()
		m.must(err)
	}
	m.lacks(h.process.Stderr(), "not sent") // So no request has timed out yet.
	held.status <- http.StatusOK
	m.awaitExit(worker)
}
