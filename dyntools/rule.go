package dyntools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/toolsidecar/toolsidecar/dyntools/internal/schema"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// These bound the texts of a ruling, in characters.
const (
	maxRuleName   = 200
	maxRuleReason = 1000
)

// Rule gives a verdict on some of a tool's calls. It has When and Then, or Decide.
type Rule struct {
	// When has conditions by argument, all of which must fit. Each is written as JSON: a list is
	// a choice of values, an object is a JSON Schema, and anything else is a value. They see
	// defaults, and an absent or null argument fits none. With no conditions, every call fits.
	// A rule that allows must then say so with an empty map.
	When map[string]any
	Then protocol.Verdict
	// Decide stands in for Then. It gets the calls that When fits, or all if that is nil. The empty
	// verdict abstains. An error denies, and so does a panic, or no verdict within the [GuardrailTimeout].
	// It may run more than once for a call, and cannot ask or call.
	Decide func(ctx context.Context, call *Call) (verdict protocol.Verdict, reason string, err error)
	// Reason is told to the model if the rule denies, and to the person if it asks.
	Reason string
	// Name tells a person which rule it is. The default is "rule 1" for the first, and so on.
	Name string
}

// Rules adds rules to a tool. The strictest that fits a call wins, whatever their order: deny, then
// ask, then allow. If none fits, [Approval] decides.
func Rules(rules ...Rule) Option {
	return func(t *Tool) {
		for i, r := range rules {
			r.Name = cmp.Or(r.Name, fmt.Sprintf("rule %d", i+1))
			if fault := t.addRule(r); fault != nil {
				t.policy.refuse(strings.TrimSuffix(fmt.Sprintf("rules.%d.%s", i, fault.Key), "."), fault.Err)
			}
		}
	}
}

// IgnoreAllowRules has a call that a rule allows go on as if no rule fitted it. It is for a toolset
// that has found a mistake in its config, and falls back on [Approval].
func IgnoreAllowRules() Option { return func(t *Tool) { t.policy.ignoresAllow = true } }

// Check returns a [*ConfigError] for what is wrong with the rule whatever its tool.
func (r Rule) Check() error {
	if _, fault := r.compile(schema.LooseCondition); fault != nil {
		return fault
	}
	return nil
}

// rule is a Rule that has been compiled for one tool. Its Name has its conditions.
type rule struct {
	Rule
	conditions []*schema.Condition
}

func (t *Tool) addRule(r Rule) *ConfigError {
	if t.input == nil { // That fault has been noted.
		return nil
	}
	compiled, fault := r.compile(t.input.Condition)
	if fault != nil && t.policy.siblings != nil {
		if fault := t.checkShared(r); fault != nil || !declares(t.input, r.arguments()...) {
			return fault
		}
		compiled, fault = r.compile(schema.LooseCondition) // Some of its values may be this tool's too.
	}
	if fault != nil {
		return fault
	}
	t.policy.rules = append(t.policy.rules, compiled)
	t.policy.ruleAsks = t.policy.ruleAsks || r.Decide != nil || r.Then == protocol.VerdictAsk
	return nil
}

// checkShared refuses a rule that suits none of the tools which share it.
func (t *Tool) checkShared(r Rule) *ConfigError {
	for _, name := range r.arguments() {
		if err := t.checkArgument(name); err != nil {
			return &ConfigError{Key: "when." + name, Err: err}
		}
	}
	fault := &ConfigError{Key: "when", Err: errors.New("no one tool has all of these arguments")}
	for _, input := range t.policy.siblings() {
		if fault != nil && declares(input, r.arguments()...) {
			_, fault = r.compile(input.Condition)
		}
	}
	return fault
}

func (r Rule) arguments() []string { return slices.Sorted(maps.Keys(r.When)) }

type conditionCompiler func(name string, written json.RawMessage) (*schema.Condition, error)

func (r Rule) compile(compileCondition conditionCompiler) (rule, *ConfigError) {
	if fault := r.checkForm(); fault != nil {
		return rule{}, fault
	}
	compiled := rule{Rule: r}
	var texts []string
	for _, name := range r.arguments() {
		var condition *schema.Condition
		written, err := encodeValue(r.When[name])
		if err != nil {
			err = errors.Unwrap(err)
		} else {
			condition, err = compileCondition(name, written)
		}
		if err != nil {
			return rule{}, &ConfigError{Key: "when." + name, Err: err}
		}
		compiled.conditions = append(compiled.conditions, condition)
		texts = append(texts, describeCondition(name, written))
	}
	if texts != nil {
		compiled.Name += " (" + strings.Join(texts, ", ") + ")"
	}
	return compiled, nil
}

func (r Rule) checkForm() *ConfigError {
	const verdicts = `"allow", "ask" or "deny"`
	switch {
	case r.Decide != nil && r.Then != "":
		return &ConfigError{Key: "then", Err: errors.New("the rule's command or function gives the verdict")}
	case r.Decide != nil:
		return nil
	case r.When == nil && r.Then == "":
		return &ConfigError{Err: errors.New("a rule needs when and then, or a command or function")}
	case r.When == nil && r.Then == protocol.VerdictAllow: // It may have been forgotten.
		return &ConfigError{Err: errors.New("a rule that allows needs when, which is {} for every call")}
	case r.Then == "":
		return &ConfigError{Err: errors.New("the rule needs then, which is " + verdicts)}
	case strictness(r.Then) == 0:
		return &ConfigError{Key: "then", Err: fmt.Errorf("must be %s, not %q", verdicts, r.Then)}
	}
	return nil
}

func describeCondition(name string, written json.RawMessage) string {
	switch written[0] {
	case '[':
		return fmt.Sprintf("%s in %s", name, written)
	case '{':
		return fmt.Sprintf("%s fits %s", name, written)
	}
	return fmt.Sprintf("%s = %s", name, written)
}

// strictness is 0 for what is no verdict.
func strictness(verdict protocol.Verdict) int {
	order := []protocol.Verdict{protocol.VerdictAllow, protocol.VerdictAsk, protocol.VerdictDeny}
	return slices.Index(order, verdict) + 1
}

// mayFit is also true where there is doubt.
func (r rule) mayFit(arguments schema.Object) bool {
	return !slices.ContainsFunc(r.conditions, func(c *schema.Condition) bool { return !c.MayFit(arguments) })
}

// weigh returns a verdict of a rule that may fit, or nothing if it would allow a call that is in doubt.
func (r rule) weigh(ruling protocol.Ruling, arguments schema.Object) protocol.Ruling {
	inDoubt := func(c *schema.Condition) bool { return !c.Fits(arguments) }
	if ruling.Verdict == protocol.VerdictAllow && slices.ContainsFunc(r.conditions, inDoubt) {
		return protocol.Ruling{}
	}
	return ruling
}

// applyRules returns the ruling of the strictest rule that fits x.call, or nil. Its texts are
// fit to be stored and shown. It fails only if the call is stopped.
func (x *execution) applyRules() (*protocol.Ruling, error) {
	if len(x.tool.policy.rules) == 0 {
		return nil, nil
	}
	arguments := x.withDefaults(x.call.Arguments)
	ruling, deciders := applyConditions(x.tool.policy.rules, arguments)
	for _, r := range deciders {
		if ruling.Verdict == protocol.VerdictDeny {
			break
		}
		if err := x.takeSlot(); err != nil {
			return nil, err
		}
		ruling = stricter(ruling, r.weigh(x.decide(r), arguments))
	}
	ignored := ruling.Verdict == protocol.VerdictAllow && x.tool.policy.ignoresAllow
	if err := x.ctx.Err(); err != nil || ruling.Verdict == "" || ignored {
		return nil, err
	}
	ruling.Rule = x.rt.options.Secrets.line(ruling.Rule, maxRuleName)
	ruling.Reason = x.rt.options.Secrets.line(ruling.Reason, maxRuleReason)
	return &ruling, nil
}

// applyConditions returns the strictest ruling that needs no function, and the rules whose function is to run.
func applyConditions(rules []rule, arguments schema.Object) (ruling protocol.Ruling, deciders []rule) {
	for _, r := range rules {
		switch {
		case !r.mayFit(arguments):
		case r.Decide != nil:
			deciders = append(deciders, r)
		default:
			own := protocol.Ruling{Verdict: r.Then, Rule: r.Name, Reason: r.Reason}
			ruling = stricter(ruling, r.weigh(own, arguments))
		}
	}
	return ruling, deciders
}

// stricter returns the first of two rulings that are as strict as each other.
func stricter(first, second protocol.Ruling) protocol.Ruling {
	if strictness(second.Verdict) > strictness(first.Verdict) {
		return second
	}
	return first
}

// decide runs a rule's function. One that breaks denies.
func (x *execution) decide(r rule) protocol.Ruling {
	var verdict protocol.Verdict
	var reason string
	tool := x.tool // A function that is left behind must not read x.
	err := x.guard(func(ctx context.Context, call *Call) (err error) {
		verdict, reason, err = r.Decide(ctx, tool.callWithDefaults(call))
		if err == nil && verdict != "" && strictness(verdict) == 0 {
			return fmt.Errorf("%q is not a verdict", verdict)
		}
		return err
	})
	if err != nil {
		return protocol.Ruling{Verdict: protocol.VerdictDeny, Rule: r.Name, Reason: "The rule broke: " + err.Error()}
	}
	return protocol.Ruling{Verdict: verdict, Rule: r.Name, Reason: cmp.Or(reason, r.Reason)}
}
