package rules

// API is one of the three Kubernetes metrics APIs.
type API string

// The metrics APIs.
const (
	Custom   API = "custom"
	External API = "external"
	Resource API = "resource"
)
