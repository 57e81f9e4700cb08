package cli

import (
	"github.com/spf13/cobra"

	"github.com/policylatch/policylatch/internal/cli/offline"
)

func init() { register(func(*options) *cobra.Command { return offline.DiffCommand() }) }
