package main

import (
	"maps"
	"reflect"

	"github.com/invopop/jsonschema"
	"github.com/spf13/cobra"

	"github.com/toolsidecar/toolsidecar/cmd/toolsidecar/internal/config"
	"github.com/toolsidecar/toolsidecar/protocol"
)

func newSchema() *cobra.Command {
	return &cobra.Command{
		Use:   "schema [protocol|config]",
		Short: "Print the JSON Schema of the protocol or the config",
		Long:  `Print the JSON Schema of the protocol or the config. With no argument, print both in one object.`,
		Example: `  toolsidecar schema config > config.schema.json
  toolsidecar schema protocol | jq '."$defs".CallParams'`,
		ValidArgs: []string{"protocol", "config"},
		Args:      cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
		RunE: func(_ *cobra.Command, args []string) error {
			both := map[string]*jsonschema.Schema{"protocol": protocolSchema(), "config": config.Schema()}
			if len(args) == 0 {
				return printJSON(both)
			}
			return printJSON(both[args[0]])
		},
	}
}

// message is a method, with a zero value of its params and of its result. A
// notification has no result.
type message struct {
	method         string
	params, result any
}

// either stands for a value of any one of its entries' types.
type either []any

func requests() []message {
	var empty protocol.Empty
	declaration := either{protocol.Declaration{}, protocol.ResponsesDeclaration{}}
	return []message{
		{protocol.MethodInitialize, protocol.InitializeParams{}, protocol.InitializeResult{}},
		{protocol.MethodToolsList, empty, protocol.ToolList{}},
		{protocol.MethodToolsetsList, protocol.ToolsetListParams{}, protocol.ToolsetList{}},
		{protocol.MethodThreadDeclare, protocol.DeclareParams{}, declaration},
		{protocol.MethodToolCall, protocol.CallParams{}, protocol.CallResult{}},
		{protocol.MethodTurnInterrupt, protocol.TurnParams{}, empty},
		{protocol.MethodThreadClose, protocol.ThreadParams{}, empty},
		{protocol.MethodWorkspaceClose, protocol.WorkspaceParams{}, empty},
		{protocol.MethodShutdown, empty, empty},
		{protocol.MethodInteractionList, protocol.ListParams{}, protocol.InteractionList{}},
		{protocol.MethodInteractionResolve, protocol.ResolveParams{}, protocol.Resolved{}},
		{protocol.MethodCallList, protocol.CallListParams{}, protocol.CallList{}},
		{protocol.MethodCallCancel, protocol.CancelParams{}, protocol.CallRecord{}},
		{protocol.MethodJobList, protocol.JobListParams{}, protocol.JobList{}},
		{protocol.MethodJobStop, protocol.JobStopParams{}, protocol.Job{}},
		{protocol.MethodStatus, empty, protocol.Status{}},
		{protocol.MethodProgramStart, protocol.ProgramStart{}, empty},
		{protocol.MethodProgramOutput, protocol.ProgramOutput{}, empty},
		{protocol.MethodInitStart, protocol.InitParams{}, protocol.InitJob{}},
		{protocol.MethodInitRead, protocol.InitParams{}, protocol.InitJob{}},
		{protocol.MethodInitCancel, protocol.InitParams{}, protocol.InitJob{}},
	}
}

func notificationsIn() []message {
	return []message{
		{method: protocol.MethodThreadStarted, params: protocol.ThreadStarted{}},
		{method: protocol.MethodItemCompleted, params: protocol.ItemCompleted{}},
		{method: protocol.MethodTurnCompleted, params: protocol.TurnCompleted{}},
		{method: protocol.MethodThreadClosed, params: protocol.ThreadParams{}},
		{method: protocol.MethodThreadArchived, params: protocol.ThreadParams{}},
		{method: protocol.MethodThreadDeleted, params: protocol.ThreadParams{}},
	}
}

func notificationsOut() []message {
	return []message{
		{method: protocol.MethodInteractionRequested, params: protocol.Interaction{}},
		{method: protocol.MethodInteractionSettled, params: protocol.Settled{}},
		{method: protocol.MethodToolProgress, params: protocol.Progress{}},
		{method: protocol.MethodCallCompleted, params: protocol.Completed{}},
		{method: protocol.MethodInitUpdated, params: protocol.InitJob{}},
		{method: protocol.MethodToolsChanged, params: protocol.Empty{}},
		{method: protocol.MethodConfigNotice, params: protocol.ConfigNotice{}},
	}
}

// protocolSchema has each wire type under $defs, and under properties an index
// from the methods to their types.
func protocolSchema() *jsonschema.Schema {
	root := objectSchema("The wire types are under $defs; the properties say which method uses which.")
	root.Version = jsonschema.Version
	root.Title = "toolsidecar protocol"
	root.Definitions = jsonschema.Definitions{}
	root.Properties.Set("requests", methodsSchema(root, "What a host asks.", requests()))
	root.Properties.Set("notificationsIn", methodsSchema(root, "What a host forwards from Codex.", notificationsIn()))
	root.Properties.Set("notificationsOut", methodsSchema(root, "What the sidecar announces.", notificationsOut()))
	root.Properties.Set("jobHandle", define(root, protocol.JobHandle{}))
	root.Properties.Set("error", define(root, protocol.Error{}))
	return root
}

func methodsSchema(root *jsonschema.Schema, description string, messages []message) *jsonschema.Schema {
	methods := objectSchema(description)
	for _, m := range messages {
		types := objectSchema("")
		types.Properties.Set("params", define(root, m.params))
		if m.result != nil {
			types.Properties.Set("result", define(root, m.result))
		}
		methods.Properties.Set(m.method, types)
	}
	return methods
}

func objectSchema(description string) *jsonschema.Schema {
	return &jsonschema.Schema{Type: "object", Description: description, Properties: jsonschema.NewProperties()}
}

// define adds a value's type to root's $defs, and returns a reference to it.
func define(root *jsonschema.Schema, value any) *jsonschema.Schema {
	if values, ok := value.(either); ok {
		choice := &jsonschema.Schema{}
		for _, value := range values {
			choice.AnyOf = append(choice.AnyOf, define(root, value))
		}
		return choice
	}
	reflector := jsonschema.Reflector{Anonymous: true, AllowAdditionalProperties: true, Mapper: enumSchema}
	reflected := reflector.Reflect(value)
	maps.Copy(root.Definitions, reflected.Definitions)
	return &jsonschema.Schema{Ref: reflected.Ref}
}

func enumSchema(t reflect.Type) *jsonschema.Schema {
	switch t {
	case reflect.TypeFor[protocol.CallState]():
		return enumOf(protocol.CallStates()...)
	case reflect.TypeFor[protocol.InitState]():
		return enumOf(protocol.InitStates()...)
	case reflect.TypeFor[protocol.CallerType]():
		return enumOf(protocol.Direct, protocol.Programmatic)
	case reflect.TypeFor[protocol.Kind]():
		return enumOf(protocol.Parse, protocol.InvalidRequest, protocol.UnknownMethod, protocol.InvalidInput,
			protocol.UnknownTool, protocol.Internal, protocol.Fenced, protocol.Busy, protocol.Detached,
			protocol.Timeout, protocol.NotFound, protocol.Conflict, protocol.TooLarge)
	}
	return nil
}

func enumOf[T ~string](values ...T) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "string"}
	for _, value := range values {
		schema.Enum = append(schema.Enum, value)
	}
	return schema
}
