module github.com/toolsidecar/toolsidecar

go 1.26.0
