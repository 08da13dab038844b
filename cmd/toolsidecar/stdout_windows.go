package main

// watchStdout does nothing on Windows, where only a write finds a closed pipe.
func watchStdout(func()) (stop func()) { return func() {} }
