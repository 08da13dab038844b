package protocol

// MethodConfigNotice is the notification that gives a [ConfigNotice].
const MethodConfigNotice = "config/notice"

// ConfigNotice says that a config file has a fault, needs a restart, or waits for a person's trust.
type ConfigNotice struct {
	File string `json:"file"`
	// Message is for a person. It names the file, and says what to do.
	Message string `json:"message"`
}

// MethodToolsChanged is the notification that lists and declarations now give other tools, for some folder.
const MethodToolsChanged = "tools/changed"
