version: "2"
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, durationcheck, errorlint, gocritic, makezero, misspell, nilnesserr, nolintlint, revive, rowserrcheck, unconvert, usestdlibvars, wastedassign]
  settings:
    depguard: # Imports run one way: cmd → rpc → dyntools → fence, persist, protocol.
      rules:
        fence:
          files: ["${base-path}/fence/**", "!$test"]
          allow: [$gostd]
        protocol:
          files: ["${base-path}/protocol/**", "!$test"]
          deny:
            - { pkg: github.com/toolsidecar/toolsidecar, desc: protocol imports nothing of the product }
        persist:
          files: ["${base-path}/persist/**", "!$test"]
          list-mode: lax
          allow: [github.com/toolsidecar/toolsidecar/protocol, github.com/toolsidecar/toolsidecar/persist]
          deny:
            - { pkg: github.com/toolsidecar/toolsidecar, desc: persist imports only protocol }
        rules:
          files: ["${base-path}/persist/*.go", "${base-path}/dyntools/internal/**", "!$test"]
          deny:
            - { pkg: database/sql, desc: SQL belongs to a store }
            - { pkg: github.com/toolsidecar/toolsidecar/persist/sqlite, desc: only Open picks a store }
        runtime:
          files: ["${base-path}/dyntools/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/toolsidecar/toolsidecar/dyntools/internal/]
          deny:
            - { pkg: github.com/toolsidecar/toolsidecar/dyntools/, desc: the runtime imports no toolset }
        toolsets:
          files: ["${base-path}/dyntools/**", "!$test"]
          deny:
            - { pkg: github.com/toolsidecar/toolsidecar/rpc, desc: the runtime and its toolsets know no door }
        doors:
          files:
            - "${base-path}/rpc/**"
            - "${base-path}/cmd/**"
            - "${base-path}/dyntools/*/**"
            - "!${base-path}/dyntools/internal/{engine,failures,initjob,kept,notifier,threads}/**"
            - "!$test"
          deny:
            - { pkg: github.com/toolsidecar/toolsidecar/persist, desc: only the runtime reaches the state }
            - { pkg: github.com/toolsidecar/toolsidecar/fence, desc: only the runtime raises fences }
    errcheck:
      # Terminal output, and closing what was only read.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln, (*database/sql.Rows).Close, (io.Closer).Close]
    misspell:
      ignore-rules: [cancelled, cancelling]
  exclusions:
    rules:
      - { path: example_test\.go, linters: [errcheck], text: Close }
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/toolsidecar/toolsidecar]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
