package protocol

// AuthCode says why a connection could not be used.
type AuthCode string

// The codes of an [AuthFailure].
const (
	AuthValueMissing      AuthCode = "connection_value_missing"
	AuthRejected          AuthCode = "connection_rejected"
	AuthOAuthMissing      AuthCode = "oauth_connection_missing"
	AuthRefreshFailed     AuthCode = "oauth_refresh_failed"
	AuthReauthRequired    AuthCode = "oauth_reauth_required"
	AuthScopeInsufficient AuthCode = "oauth_scope_insufficient"
)

// AuthCategory is the category of every [AuthDetails].
const AuthCategory = "authentication"

// AuthResult is the JSON text of a call that failed because it had no working credential.
type AuthResult struct {
	Error *AuthFailure `json:"error"`
}

// AuthFailure tells a model how to get a connection working. A tool returns it
// as an error, which may be wrapped.
type AuthFailure struct {
	Code    AuthCode `json:"code"`
	Message string   `json:"message"`
	// Retryable is false: the same call fails again until a person has acted.
	Retryable bool        `json:"retryable"`
	Details   AuthDetails `json:"details"`
}

func (f *AuthFailure) Error() string { return f.Message }

// AuthDetails names the connection, and says how to fix it.
type AuthDetails struct {
	Category   string   `json:"category"`
	Connection string   `json:"connection"`
	Recovery   Recovery `json:"recovery"`
}

// Recovery names the tools that help, and says how to use them.
type Recovery struct {
	ListConnectionsTool      string `json:"listConnectionsTool,omitempty"`
	CreateConnectionTool     string `json:"createConnectionTool,omitempty"`
	ConnectionInstructions   string `json:"connectionInstructions,omitempty"`
	StartOAuthTool           string `json:"startOAuthTool,omitempty"`
	OAuthInstructions        string `json:"oauthInstructions,omitempty"`
	ScopeInstructions        string `json:"scopeInstructions,omitempty"`
	ConfigureIntegrationTool string `json:"configureIntegrationTool,omitempty"`
}
