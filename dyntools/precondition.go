package dyntools

// Precondition adds a check that comes before anything runs for a call: before its guardrails, its rules
// and its preview, and again after a person has answered. An error fails the call, and is what the model is
// told. Unlike an [InputGuardrail] it has no time limit and takes no slot, so it must be quick. It must not
// change the call.
func Precondition(check func(call *Call) error) Option {
	return func(t *Tool) { t.preconditions = append(t.preconditions, check) }
}

func (x *execution) checkPreconditions() error {
	for _, check := range x.tool.preconditions {
		if err := check(x.readOnlyCall()); err != nil {
			return failf("The call did not run: %v", err)
		}
	}
	return nil
}
