package config

import (
	"reflect"

	"github.com/invopop/jsonschema"

	"github.com/toolsidecar/toolsidecar/dyntools/builtin"
	"github.com/toolsidecar/toolsidecar/protocol"
)

// Schema returns the JSON Schema of the file, for editors. [Load] checks more
// than a schema can.
func Schema() *jsonschema.Schema {
	reflector := jsonschema.Reflector{Anonymous: true, DoNotReference: true, Mapper: valueSchema}
	root := reflector.Reflect(settings{})
	root.Title = "toolsidecar config"
	root.Definitions = jsonschema.Definitions{}
	builtins := root.Properties.Value("builtins")
	builtins.UniqueItems = true
	for _, name := range builtin.Names() {
		builtins.Items.Enum = append(builtins.Items.Enum, name)
	}
	tools := root.Properties.Value("tools")
	tools.PropertyNames = &jsonschema.Schema{Pattern: `^[a-zA-Z0-9_-]{1,128}$`}
	tools.AdditionalProperties = &jsonschema.Schema{}
	for _, name := range typeNames() {
		keys := reflector.Reflect(toolTypes()[name])
		keys.Version = ""
		keys.Properties.Value("type").Const = name
		root.Definitions[name] = keys
		reference := &jsonschema.Schema{Ref: "#/$defs/" + name}
		tools.AdditionalProperties.OneOf = append(tools.AdditionalProperties.OneOf, reference)
	}
	return root
}

// valueSchema describes the types whose schema cannot be derived from their Go form.
func valueSchema(t reflect.Type) *jsonschema.Schema {
	switch t {
	case reflect.TypeFor[count]():
		return &jsonschema.Schema{Type: "integer", Minimum: "1"}
	case reflect.TypeFor[duration](), reflect.TypeFor[delay]():
		return &jsonschema.Schema{Type: "string", Pattern: `^([0-9]*\.?[0-9]+(ns|us|µs|ms|s|m|h|d|w))+$`}
	case reflect.TypeFor[size]():
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{
			{Type: "integer", Minimum: "1"},
			{Type: "string", Pattern: sizePattern},
		}}
	case reflect.TypeFor[[]protocol.CallerType]():
		return &jsonschema.Schema{
			Type:        "array",
			Items:       &jsonschema.Schema{Type: "string", Enum: []any{protocol.Direct, protocol.Programmatic}},
			MinItems:    new(uint64(1)),
			UniqueItems: true,
		}
	case reflect.TypeFor[condition]():
		return &jsonschema.Schema{Description: "A value, a list of values, or a JSON Schema."}
	case reflect.TypeFor[schemaValue]():
		return &jsonschema.Schema{AnyOf: []*jsonschema.Schema{{Type: "object"}, {Type: "string"}}}
	case reflect.TypeFor[argument]():
		own := jsonschema.NewProperties()
		own.Set("optional", &jsonschema.Schema{Type: "boolean", Description: "The argument may be left out."})
		own.Set("allow_dash", &jsonschema.Schema{
			Type:        "boolean",
			Description: "The value may start a command's word with a dash.",
		})
		own.Set("flag", &jsonschema.Schema{
			Type:    "string",
			Pattern: `^[^\s{}]*$`,
			Description: `The option that a command gets with the value, such as "--name". ` +
				"True gives the option alone, and false or no value gives nothing. " +
				"An empty flag says that the argument is not the value of the option before it.",
		})
		return &jsonschema.Schema{Type: "object", Properties: own}
	}
	return nil
}
