package adapter

import (
	"fmt"

	openapinamer "k8s.io/apiserver/pkg/endpoints/openapi"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"sigs.k8s.io/custom-metrics-apiserver/pkg/apiserver"
	"sigs.k8s.io/custom-metrics-apiserver/pkg/cmd"

	"trimtab.dev/trimtab/adapter/internal/openapi"
)

// Configure puts the enabled custom and external APIs on base, and describes
// them. It must come before base builds its config.
func (a *Adapter) Configure(base *cmd.AdapterBase) {
	if a.options.Custom {
		base.WithCustomMetrics(customProvider{a})
	}
	if a.options.External {
		base.WithExternalMetrics(externalProvider{a})
	}
	namer := openapinamer.NewDefinitionNamer(apiserver.Scheme, resourceScheme)
	base.OpenAPIConfig = genericapiserver.DefaultOpenAPIConfig(openapi.Definitions, namer)
	base.OpenAPIV3Config = genericapiserver.DefaultOpenAPIV3Config(openapi.Definitions, namer)
	base.OpenAPIConfig.Info.Title, base.OpenAPIV3Config.Info.Title = base.Name, base.Name
}

// Install adds what custom-metrics-apiserver does not serve.
func (a *Adapter) Install(server *genericapiserver.GenericAPIServer) error {
	server.Handler.FullHandlerChain = a.router.RefuseLoops(server.Handler.FullHandlerChain)
	if !a.options.Resource {
		return nil
	}
	if err := server.InstallAPIGroup(a.resourceGroup()); err != nil {
		return fmt.Errorf("installing metrics.k8s.io: %w", err)
	}
	return nil
}
