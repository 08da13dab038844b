package protocol

// Verdict is what a rule says of a call.
type Verdict string

// The verdicts, from the mildest to the strictest.
const (
	VerdictAllow Verdict = "allow" // it runs, and nobody is asked
	VerdictAsk   Verdict = "ask"   // a person must approve this very call
	VerdictDeny  Verdict = "deny"  // it does not run
)

// Ruling is the verdict of the rule that has decided about a call.
type Ruling struct {
	Verdict Verdict `json:"verdict" jsonschema:"enum=allow,enum=ask,enum=deny"`
	// Rule tells a person which rule it was, such as `rule 1 (env = "staging")`.
	Rule   string `json:"rule"`
	Reason string `json:"reason,omitempty"`
}

// DryRun says what would become of a call.
type DryRun struct {
	// Ruling has the verdict. If no rule fits, its Rule is empty, and the tool's approval has decided.
	Ruling
	// Command has the words that a command tool would run, with secrets masked.
	Command []string `json:"command,omitempty"`
	// Failure is the result of a call that would fail before any rule, as with bad arguments or
	// an input guardrail. Nothing else is set then. It is not on the wire.
	Failure *CallResult `json:"-"`
}
