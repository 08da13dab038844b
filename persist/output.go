package persist

// Outputs keep the long texts of calls.
type Outputs interface{}
