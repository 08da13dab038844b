package console

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	orderedmap "github.com/pb33f/ordered-map/v2"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// members are an object's values by name, in the object's order.
type members = orderedmap.OrderedMap[string, json.RawMessage]

// membersOf returns none for anything but an object. Each value is on one line.
func membersOf(object json.RawMessage) *members {
	found := orderedmap.New[string, json.RawMessage]()
	compact := jsontext.Value(object).Clone()
	if compact.Compact() == nil {
		_ = jsonv2.Unmarshal(compact, found)
	}
	return found
}

func objectOf(values *members) json.RawMessage {
	var all [][]byte
	for name, value := range values.FromOldest() {
		all = append(all, fmt.Appendf(nil, "%s:%s", quote(name), value))
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(all, []byte(",")))
}

// sameJSON ignores the order of names and the spelling of strings. It keeps every digit of a number.
func sameJSON(a, b json.RawMessage) bool {
	normal := func(value json.RawMessage) []byte {
		text, _ := jsontext.AppendFormat(nil, value, jsontext.ReorderRawObjects(true))
		return text
	}
	return bytes.Equal(normal(a), normal(b))
}

// DescribeEdit formats a person's arguments for writing to out, and says how they differ from the model's.
func DescribeEdit(question protocol.Interaction, edited json.RawMessage, out io.Writer) string {
	changes := changesOf(question, edited)
	if changes == "" {
		return "These are the model's own arguments, so nothing is changed.\n"
	}
	return Line(question.Tool) + " is to run with:\n" + Quote(string(protocol.Readable(edited)), out) +
		"Of the model's arguments, that:\n" + Quote(changes, out)
}

// changesOf returns a line for each argument that an edit changes, drops or adds.
func changesOf(question protocol.Interaction, edited json.RawMessage) (lines string) {
	const longest = 200 // The edit is shown whole beside this.
	before := membersOf(question.Arguments)
	after := membersOf(edited)
	show := func(value json.RawMessage) string { return cut(Line(string(value)), longest) }
	for name, old := range before.FromOldest() {
		value, kept := after.Get(name)
		fallback := defaultOf(question, name)
		switch {
		case kept && !sameJSON(old, value):
			lines += fmt.Sprintf("changes %s from %s to %s\n", Line(name), show(old), show(value))
		case !kept && fallback == nil:
			lines += fmt.Sprintf("drops %s, which was %s\n", Line(name), show(old))
		case !kept && !sameJSON(old, fallback):
			lines += fmt.Sprintf("drops %s, which was %s; its default is %s\n", Line(name), show(old), show(fallback))
		}
	}
	for name, value := range after.FromOldest() {
		if _, had := before.Get(name); !had {
			lines += fmt.Sprintf("adds %s as %s\n", Line(name), show(value))
		}
	}
	return lines
}

// defaultOf returns what takes the place of a dropped argument, or nil.
func defaultOf(question protocol.Interaction, name string) json.RawMessage {
	for _, field := range argumentFields(question) {
		if field.Name == name {
			return json.RawMessage(field.schema.Default)
		}
	}
	return nil
}

func argumentFields(question protocol.Interaction) []Field {
	if question.Approval == nil {
		return nil
	}
	return Fields(question.Approval.InputSchema)
}

// readEdit has the person change a call's arguments, shows what would run, and asks for a yes to that.
func (p *Prompter) readEdit(ctx context.Context, question protocol.Interaction) (protocol.Answer, error) {
	edited, err := p.readArguments(ctx, question)
	if err != nil {
		return protocol.Answer{}, err
	}
	fmt.Fprint(p.out, DescribeEdit(question, edited, p.out))
	p.dropStale()
	line, err := p.readLine(ctx, "Approve that? yes, or Enter to go back")
	if !isOneOf(line, "y", "yes") {
		return protocol.Answer{}, cmp.Or(err, errGoBack)
	}
	return protocol.Answer{Action: protocol.Submit, Arguments: edited}, nil
}

func (p *Prompter) readArguments(ctx context.Context, question protocol.Interaction) (json.RawMessage, error) {
	fields := argumentFields(question)
	if len(fields) == 0 {
		return p.readObject(ctx)
	}
	fmt.Fprintln(p.out, "Type a new value, Enter to keep one, or - to leave it out.")
	values := membersOf(question.Arguments)
	for _, field := range fields {
		now := cmp.Or(cut(Line(string(values.Value(field.Name))), 40), "not given")
		line, err := p.readLine(ctx, fmt.Sprintf("%s [%s]", Line(field.Name), now))
		switch {
		case err != nil:
			return nil, err
		case line == "-":
			values.Delete(field.Name)
		case line != "":
			values.Set(field.Name, json.RawMessage(field.value(line)))
		}
	}
	return objectOf(values), nil
}

func (p *Prompter) readObject(ctx context.Context) (json.RawMessage, error) {
	line, err := p.readLine(ctx, "All arguments as a JSON object, or Enter to go back")
	if line == "" {
		return nil, cmp.Or(err, errGoBack)
	}
	if value := jsontext.Value(line); !value.IsValid() || value.Kind() != '{' {
		return nil, protocol.Errorf(protocol.InvalidInput, "it is not a JSON object")
	}
	return json.RawMessage(line), nil
}
