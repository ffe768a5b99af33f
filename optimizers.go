package troupe

// WithChecks validates the graph after each pass of the compiler, so that a fault is blamed on the pass that made it.
func WithChecks() ModelOption {
	return func(s *modelSettings) { s.Check = true }
}

// WithPassTrace records what each pass did, in the program that [Model.Compile] returns.
func WithPassTrace() ModelOption {
	return func(s *modelSettings) { s.Trace = true }
}
