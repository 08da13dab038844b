package config

import (
	"slices"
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

func among(keywords, key string) bool {
	for keyword := range strings.FieldsSeq(keywords) {
		if keyword == key {
			return true
		}
	}
	return false
}

// strayKeywords returns the keys, at any depth of a schema, that are neither
// keywords nor marked as extensions by "x-".
func strayKeywords(schema *node) []*node {
	var strays []*node
	for _, entry := range schema.all() {
		switch {
		case schema.kind == '[' || among(schemaKeywords, entry.key):
			strays = append(strays, strayKeywords(entry)...)
		case among(tableKeywords, entry.key):
			for _, named := range entry.all() {
				strays = append(strays, strayKeywords(named)...)
			}
		case !among(plainKeywords, entry.key) && !strings.HasPrefix(entry.key, "x-"):
			strays = append(strays, entry)
		}
	}
	return strays
}

func unknownKeyword(at *node) error {
	own := []string{"optional", "allow_dash", "flag"}
	switch at.key {
	case "optional":
		return at.faultf("only an entry of args takes this key; here, the object's list `required` says what must be given")
	case "allow_dash", "flag":
		return at.faultf("only an argument itself takes this key")
	case "min", "max":
		return at.faultf("not a JSON Schema keyword; did you mean %q?", at.key+"imum")
	}
	if near, ok := closest(at.key, slices.Concat(strings.Fields(plainKeywords+" "+schemaKeywords+" "+tableKeywords), own)); ok {
		return at.faultf("not a JSON Schema keyword; did you mean %q?", near)
	}
	return at.faultf(`not a JSON Schema keyword; begin a key of your own with "x-"`)
}
