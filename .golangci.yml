version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, durationcheck, errorlint, gocritic, makezero, misspell, nilnesserr, nolintlint, revive, rowserrcheck, unconvert, usestdlibvars, wastedassign]
  settings:
    errcheck:
      # Terminal output, and closing what was only read.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln, (*database/sql.Rows).Close, (io.Closer).Close]
    misspell:
      ignore-rules: [cancelled, cancelling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/toolsidecar/toolsidecar]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
