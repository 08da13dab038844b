// Command gotool is a sidecar with one tool written in Go. It speaks the same
// protocol as `toolsidecar serve`.
package main

import (
	"context"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/toolsidecar/toolsidecar/dyntools"
	"github.com/toolsidecar/toolsidecar/rpc"
)

type convertArgs struct {
	Celsius float64 `json:"celsius" jsonschema:"description=The temperature to convert"`
}

type temperature struct {
	Degrees float64 `json:"degrees"`
	Unit    string  `json:"unit"`
}

func convert(ctx context.Context, call *dyntools.Call, args convertArgs) (temperature, error) {
	for {
		unit, err := call.AskText(ctx, "Fahrenheit or Kelvin?", "Fahrenheit", "Kelvin")
		switch {
		case err != nil:
			return temperature{}, err
		case unit == "Fahrenheit":
			return temperature{args.Celsius*9/5 + 32, unit}, nil
		case unit == "Kelvin":
			return temperature{args.Celsius + 273.15, unit}, nil
		}
	}
}

func main() {
	state := flag.String("state", "", "the state `file`; without one, nothing outlives the process")
	flag.Parse()
	if err := run(*state); err != nil {
		log.Fatal(err)
	}
}

func run(state string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	tool := dyntools.Func("convert", "Convert a temperature to the unit that the person likes.", convert,
		dyntools.Asks(), dyntools.ReadOnly())
	rt, err := dyntools.Open(ctx, dyntools.Options{State: state, Tools: []*dyntools.Tool{tool}})
	if err != nil {
		return err
	}
	return rpc.Serve(ctx, rt, os.Stdin, os.Stdout, rpc.Options{})
}
