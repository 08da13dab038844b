package config

import (
	"strings"
)

// The keywords of JSON Schema from draft 7 to 2020-12, by what they hold. A
// validator skips any other, so a misspelt limit would silently not apply.
const (
	plainKeywords = `type description default enum const title examples format pattern required
		minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength
		minItems maxItems uniqueItems minContains maxContains minProperties maxProperties
		dependentRequired deprecated readOnly writeOnly contentEncoding contentMediaType
		$schema $id $ref $anchor $comment $vocabulary $dynamicRef $dynamicAnchor $recursiveRef $recursiveAnchor`
	// A schema, or a list of them.
	schemaKeywords = `items prefixItems additionalItems unevaluatedItems contains additionalProperties
		unevaluatedProperties propertyNames allOf anyOf oneOf not if then else contentSchema`
	// Schemas by name.
	tableKeywords = `properties patternProperties dependentSchemas dependencies $defs definitions`
)

// hasWord reports whether a list of words that are separated by spaces contains word.
func hasWord(list, word string) bool {
	for other := range strings.FieldsSeq(list) {
		if other == word {
			return true
		}
	}
	return false
}

// unknownKeywords returns the keys, at any depth of a schema, that are neither
// keywords nor marked as extensions by "x-".
func unknownKeywords(schema *node) []*node {
	var unknown []*node
	for _, entry := range schema.all() {
		switch {
		case schema.kind == '[' || hasWord(schemaKeywords, entry.key):
			unknown = append(unknown, unknownKeywords(entry)...)
		case hasWord(tableKeywords, entry.key):
			for _, named := range entry.all() {
				unknown = append(unknown, unknownKeywords(named)...)
			}
		case !hasWord(plainKeywords, entry.key) && !strings.HasPrefix(entry.key, "x-"):
			unknown = append(unknown, entry)
		}
	}
	return unknown
}

func unknownKeyword(at *node) error {
	own := []string{"optional", "allow_dash", "flag"}
	switch at.key {
	case "optional":
		return at.faultf("only an entry of args takes this key; " +
			"here, the object's list `required` says what must be given")
	case "allow_dash", "flag":
		return at.faultf("only an argument itself takes this key")
	case "min", "max":
		return at.faultf("not a JSON Schema keyword; did you mean %q?", at.key+"imum")
	}
	keywords := strings.Fields(plainKeywords + " " + schemaKeywords + " " + tableKeywords)
	if near, ok := closest(at.key, append(keywords, own...)); ok {
		return at.faultf("not a JSON Schema keyword; did you mean %q?", near)
	}
	return at.faultf(`not a JSON Schema keyword; begin a key of your own with "x-"`)
}
