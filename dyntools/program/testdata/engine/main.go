// Command engine is the least helper that a tool of type program can have.
package main

import "github.com/toolsidecar/toolsidecar/dyntools/program/engine"

func main() { engine.Main() }
