package form

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/toolsidecar/toolsidecar/protocol"
)

// Control is the kind of HTML control that a field has.
type Control string

// The controls.
const (
	Line       Control = "line"
	Paragraph  Control = "paragraph"
	Number     Control = "number"
	Digits     Control = "digits" // a number that a browser's own control would round
	Checkbox   Control = "checkbox"
	Select     Control = "select"
	Checkboxes Control = "checkboxes"
	JSON       Control = "json"
)

// Field is one control of a form.
type Field struct {
	// Name is the control's name in the submitted form.
	Name        string
	Label, Help string
	Control     Control
	// Text, Checked or Options are what the control shows at first.
	Text        string
	Checked     bool
	Options     []Option
	Placeholder string
	// Required is true if the object must have the member.
	Required bool
	// Removable is true if the form offers to leave the member out.
	Removable bool

	member Member // Its value is nil if the object lacks it.
	crlf   bool   // The text's lines end in CRLF, which a browser does not keep.
}

// Option is a value that a person can pick.
type Option struct {
	// Key stands for the option in the submitted form.
	Key    string
	Label  string
	Chosen bool

	value jsontext.Value
}

func newOption(index int, title string, value jsontext.Value) Option {
	text, _ := Text(value)
	return Option{Key: keyOf(text, index), Label: cmp.Or(title, text, string(value)), value: value}
}

// keyOf returns a name that a browser sends back unchanged: the given one if it can.
func keyOf(name string, index int) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
	if name != "" && strings.Trim(name, plain) == "" {
		return name
	}
	return "#" + strconv.Itoa(index)
}

// HasValue reports whether the control shows a value at first.
func (f Field) HasValue() bool { return f.member.Value != nil && f.member.Value.Kind() != 'n' }

// NeedsInput reports whether a browser should refuse the control when it is empty.
func (f Field) NeedsInput() bool { return f.Required && (f.Text != "" || f.member.Value == nil) }

// longLine is the most bytes that a one-line control shows whole on a phone.
const longLine = 40

// Rows returns the height of a control with several lines.
func (f Field) Rows() int { return min(strings.Count(f.Text, "\n")+len(f.Text)/(2*longLine)+2, 20) }

// newField picks the control that suits a schema. If that cannot hold the value exactly, it is edited as JSON.
func (d document) newField(s schema, member Member) Field {
	f := Field{Label: member.Name, Help: s.Description, member: member}
	var fits bool
	switch kind := s.kind(); {
	case kind == "boolean":
		fits = f.asCheckbox(s)
	case s.options() != nil:
		fits = f.asSelect(s.options())
	case kind == "array":
		fits = f.asCheckboxes(d.read(s.Items).options())
	case kind == "number" || kind == "integer":
		f.Help = strings.TrimSpace(f.Help + " " + s.bounds())
		fits = f.asNumber()
	case kind == "string" || s.Type == nil && len(s.alternatives()) == 0 && member.Value.Kind() == '"':
		fits = f.asText(s)
	}
	if !fits {
		f.Control = JSON
		f.Text = editable(member.Value)
	}
	if member.Value.Kind() == 'n' {
		f.Placeholder = "null"
	} else if s.Default != nil {
		f.Placeholder = "Default: " + newOption(0, "", s.Default).Label
	}
	return f
}

func (f *Field) asCheckbox(s schema) bool {
	f.Control = Checkbox
	value := f.member.Value
	if !f.HasValue() {
		value = s.Default
	}
	f.Checked = value.Kind() == 't'
	return !f.HasValue() || value.Kind() == 't' || value.Kind() == 'f'
}

func (f *Field) asSelect(options []Option) bool {
	f.Control = Select
	f.Options = options
	if !f.HasValue() {
		return true
	}
	option := f.choose(f.member.Value)
	if option != nil {
		f.Text = option.Key
	}
	return option != nil
}

func (f *Field) asCheckboxes(options []Option) bool {
	f.Control = Checkboxes
	f.Options = options
	var values []jsontext.Value
	if options == nil || f.HasValue() && jsonv2.Unmarshal(f.member.Value, &values) != nil {
		return false
	}
	return !slices.ContainsFunc(values, func(value jsontext.Value) bool { return f.choose(value) == nil })
}

// choose marks the option that has a value. It returns nil if there is none, or none left.
func (f *Field) choose(value jsontext.Value) *Option {
	for i := range f.Options {
		if option := &f.Options[i]; !option.Chosen && same(option.value, value) {
			option.Chosen = true
			return option
		}
	}
	return nil
}

func (f *Field) asNumber() bool {
	const exactDigits = 15
	f.Control = Number
	if !f.HasValue() {
		return true
	}
	f.Text = string(f.member.Value)
	if len(f.Text) > exactDigits || strings.ContainsAny(f.Text, "eE") {
		f.Control = Digits
	}
	return f.member.Value.Kind() == '0'
}

func (f *Field) asText(s schema) bool {
	const longText = 200
	text, isText := Text(f.member.Value)
	lines := strings.Count(text, "\n")
	f.crlf = lines > 0 && strings.Count(text, "\r\n") == lines
	if f.crlf {
		text = strings.ReplaceAll(text, "\r\n", "\n")
	}
	f.Text = text
	f.Control = Line
	if lines > 0 || len(text) > longLine || s.MaxLength > longText {
		f.Control = Paragraph
	}
	return !f.HasValue() || isText && protocol.Printable(text) == text
}
