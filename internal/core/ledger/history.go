package ledger

import (
	"time"

	"github.com/policylatch/policylatch/internal/core/attach"
)

// The actions in the history besides those of targets.Action.
const (
	ActionProvision = "provision"
	// ActionAdopt is a claim with Adopt on a policy that was already attached.
	ActionAdopt = "adopt"
	// ActionKeep is a policy that has outlived its last claim.
	ActionKeep = "keep"
	// ActionLeave is a policy whose claim an operator released without detaching it.
	ActionLeave = "leave"
	// ActionRefused is a change that AWS, or the allow-lists, refused.
	ActionRefused = "refused"
	// ActionNotRestored is a policy or boundary that could not be put back.
	ActionNotRestored = "not-restored"
	// ActionUnproven is a change that counted as made although it could not be proven.
	ActionUnproven = "unproven"
	// ActionSave keeps the Document of an inline policy that is about to be deleted.
	ActionSave = "save"
	// ActionRebuild is a claim that was recorded again after the table lost it.
	ActionRebuild = "rebuild"
	// ActionGivenUp is something that AutoRepair has stopped putting back.
	ActionGivenUp = "given-up"
	// ActionAssign and ActionUnassign are an account assignment that was created or deleted.
	ActionAssign   = "assign"
	ActionUnassign = "unassign"
)

// HistoryEntry is one thing that happened to a target. Its JSON is both stored
// and printed by the command.
type HistoryEntry struct {
	At     time.Time     `json:"at"`
	Action string        `json:"action"`
	Policy attach.Policy `json:"policy,omitempty"`
	Owner  attach.Owner  `json:"owner"`
	// Assignee and Account are set in place of Policy for an account assignment.
	Assignee attach.Assignee `json:"principal,omitzero"`
	Account  string          `json:"account,omitempty"`
	// Detail is a change's Reason, a refusal, or a provisioning's result.
	Detail string `json:"detail,omitempty"`
	// Document is an inline policy's, as JSON text.
	Document string `json:"document,omitempty"`
	// Operator and Op are set if a person's command asked for it, and no deploy.
	Operator string `json:"operator,omitempty"`
	Op       Op     `json:"request,omitempty"`
}
