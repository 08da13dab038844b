package main

// pollStdin does nothing on Windows, where an inherited pipe cannot be polled.
func pollStdin() (restore func()) { return func() {} }
