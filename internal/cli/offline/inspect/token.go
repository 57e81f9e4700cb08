package inspect

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/policylatch/policylatch/internal/cli/offline"
	"github.com/policylatch/policylatch/internal/sim/world"
	"github.com/policylatch/policylatch/internal/spec/cfntemplate"
	"github.com/policylatch/policylatch/internal/spec/props"
)

func (in *Inspection) checkToken(r *cfntemplate.Resource) {
	r.Properties.Get("ServiceToken").Visit(func(n *cfntemplate.Node) {
		export, _ := in.anywhere.Value(n.Get("Fn::ImportValue")) // The caller has reported the error.
		if doubt := doubtExport(offline.Text(export)); doubt != "" {
			in.report(Warning, r, "ServiceToken", "%s", doubt)
		}
	})
}

// doubtExport says so if an export's name looks like a misspelling of the provider's.
func doubtExport(name string) string {
	const near = 3
	if name == world.TokenExport || len(name) > len(world.TokenExport)+near || levenshtein.ComputeDistance(strings.ToLower(name), world.TokenExport) > near {
		return ""
	}
	return fmt.Sprintf("ServiceToken imports %s, which policylatch does not export. Did you mean %s?", props.Quote(name), world.TokenExport)
}
