package mcptools

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
)

// shape is what a schema, with all that it is composed of, says of an object.
type shape struct {
	properties object
	required   []string
	// choices are the sets of names that the branches of its unions require.
	choices []string
	// foreign says that it describes no object at all.
	foreign bool
}

// flattenRoot returns a root that is a plain object, as the model's API demands.
// A union there becomes one object that has the properties of every branch.
func (m *mender) flattenRoot() (*object, error) {
	root := m.read(m.document)
	for depth := 0; root.has("$ref") && !root.has("properties") && m.spend(nil, depth); depth++ {
		root = m.read(m.resolve(textOf(root.get("$ref"))))
	}
	whole := m.shapeOf(m.document, nil)
	if whole.foreign {
		return nil, errors.New("it describes no object")
	}
	if root.remove("allOf", "anyOf", "oneOf", "$ref") {
		root.remove("additionalProperties", "patternProperties")
	}
	root.remove("not", "enum", "const", "nullable", "default")
	root.set("type", encode("object"))
	root.set("properties", whole.properties.json())
	// A server fills in a default, though its schema may call the argument required.
	required := slices.DeleteFunc(whole.required, func(name string) bool {
		return m.purpose == forArguments && objectOf(whole.properties.get(name)).has("default")
	})
	if root.remove("required"); len(required) > 0 {
		root.set("required", encode(required))
	}
	if len(whole.choices) > 1 {
		note(root, "give "+strings.Join(whole.choices, "; or "))
	}
	return root, m.err
}

// shapeOf follows no reference twice on one path, and so ends.
func (m *mender) shapeOf(raw json.RawMessage, path []string) (s shape) {
	if !m.spend(raw, len(path)) {
		return s
	}
	node := m.read(raw)
	types := typesIn(mendType(node.get("type")))
	s.foreign = len(types) > 0 && !slices.Contains(types, "object")
	s.properties, s.required = *objectOf(node.get("properties")), textsOf(node.get("required"))
	if reference := textOf(node.get("$ref")); reference != "" && !slices.Contains(path, reference) {
		s.require(m.shapeOf(m.resolve(reference), append(path, reference)))
	}
	for _, part := range itemsOf(node.get("allOf")) {
		s.require(m.shapeOf(part, append(path, "")))
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		var branches []shape
		for _, branch := range itemsOf(node.get(keyword)) {
			branches = append(branches, m.shapeOf(branch, append(path, "")))
		}
		if branches != nil {
			s.require(unite(branches))
		}
	}
	return s
}

// require adds a shape that holds too. Of two words on one property either will
// do, since a value must fit both.
func (s *shape) require(other shape) {
	for name, property := range other.properties.all {
		if !s.properties.has(name) {
			s.properties.set(name, property)
		}
	}
	s.required = textsOf(encode(append(s.required, other.required...)))
	s.choices, s.foreign = append(s.choices, other.choices...), s.foreign || other.foreign
}

// unite returns a shape that takes what any of the branches does. It has no
// defaults, since one branch's would spoil a call meant for another.
func unite(branches []shape) shape {
	branches = slices.DeleteFunc(branches, func(branch shape) bool { return branch.foreign })
	if len(branches) == 0 {
		return shape{foreign: true}
	} else if len(branches) == 1 {
		return branches[0]
	}
	united, variants := shape{required: slices.Clone(branches[0].required)}, map[string][]json.RawMessage{}
	for _, branch := range branches {
		for name, property := range branch.properties.all {
			if node := objectOf(property); node.has("default") {
				note(node, "default: "+string(node.get("default")))
				node.remove("default")
				property, branch.required = node.json(), slices.DeleteFunc(branch.required, func(other string) bool { return other == name })
			}
			if !slices.ContainsFunc(variants[name], func(other json.RawMessage) bool { return bytes.Equal(other, property) }) {
				variants[name] = append(variants[name], property)
			}
			united.properties.set(name, property)
		}
		united.required = slices.DeleteFunc(united.required, func(name string) bool { return !slices.Contains(branch.required, name) })
		if len(branch.required) > 0 {
			united.choices = append(united.choices, branch.choice())
		}
	}
	for name, all := range variants {
		if len(all) > 1 {
			united.properties.set(name, encode(map[string][]json.RawMessage{"anyOf": all}))
		}
	}
	return united
}

// choice spells what a branch requires, with the value that marks it.
func (s shape) choice() string {
	names := slices.Clone(s.required)
	for i, name := range names {
		if mark := objectOf(s.properties.get(name)).get("const"); mark != nil {
			names[i] += "=" + string(mark)
		}
	}
	return strings.Join(names, ", ")
}
