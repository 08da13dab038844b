// Package form turns a JSON Schema into the fields of an HTML form, and the submitted form into JSON.
//
// A form is built again from the stored question when it comes back. A control that still holds what it
// was given is untouched, and its value keeps the bytes that it had, whatever the browser made of them.
package form

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// The names of the controls that are no member's.
const (
	// WholeName is that of the control which has the whole value as JSON.
	WholeName = "json"
	// omitName is that of the checkboxes which leave members out. Each has a field's name as its value.
	omitName = "omit"
)

// maxFields bounds a form. A larger object is edited as JSON.
const maxFields = 200

// Form has the fields for a JSON value.
type Form struct {
	Fields []Field

	members []Member // They are the object as it was.
	asks    bool     // The value is a new one, so an empty checkbox says no.
}

// IsWhole reports whether the form has one control, with the whole value as JSON.
func (f Form) IsWhole() bool { return len(f.Fields) == 1 && f.Fields[0].Name == WholeName }

// Whole returns the form that has a value as JSON.
func Whole(label string, value []byte) Form {
	field := Field{Name: WholeName, Label: label, Control: JSON, Required: true, Text: editable(value)}
	field.member.Value = value
	return Form{Fields: []Field{field}}
}

// Ask returns the form for a question's schema, with its defaults filled in.
func Ask(rawSchema []byte) Form {
	d := newDocument(rawSchema)
	root := d.read(rawSchema)
	properties, ok := Members(root.Properties)
	if !ok || len(properties) > maxFields || !hasAll(properties, root.Required) {
		return Whole("Answer as JSON", nil)
	}
	f := Form{asks: true}
	for _, property := range properties {
		s := d.read(property.Value)
		field := d.newField(s, Member{property.Name, s.Default})
		field.Label = cmp.Or(s.Title, property.Name)
		f.add(field, root)
	}
	return f
}

// Edit returns the form that changes a call's arguments.
func Edit(rawSchema, arguments []byte) Form {
	d := newDocument(rawSchema)
	root := d.read(rawSchema)
	properties, _ := Members(root.Properties)
	members, ok := Members(arguments)
	if !ok || len(properties) == 0 || max(len(properties), len(members)) > maxFields {
		return EditWhole(arguments)
	}
	for _, member := range members {
		if valueOf(properties, member.Name) == nil {
			properties = append(properties, Member{member.Name, jsontext.Value("{}")})
		}
	}
	f := Form{members: members}
	for _, property := range properties {
		value := valueOf(members, property.Name)
		field := d.newField(d.read(property.Value), Member{property.Name, value})
		field.Removable = value != nil && !slices.Contains(root.Required, property.Name)
		f.add(field, root)
	}
	return f
}

// EditWhole is [Whole] for a call's arguments.
func EditWhole(arguments []byte) Form { return Whole("Arguments as JSON", arguments) }

// add gives each name a prefix, because in a page a control's name hides the form's property of that name.
func (f *Form) add(field Field, root schema) {
	field.Name = "field." + keyOf(field.member.Name, len(f.Fields))
	field.Required = slices.Contains(root.Required, field.member.Name)
	f.Fields = append(f.Fields, field)
}

func hasAll(properties []Member, names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool { return valueOf(properties, name) == nil })
}
