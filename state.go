package winnow

// State records what replay cannot know.
type State struct {
	// MaxBytes bounds what the state holds. The default is 16 MiB.
	MaxBytes int
}
