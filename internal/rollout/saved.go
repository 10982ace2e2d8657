package rollout

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"fleet/internal/inspect"
	"fleet/internal/plan"
)

// addTokens stands for what is wanted and for what was found, in two keyed hashes.
// A cluster with no record has no key yet, so the key is the UID of its default
// namespace, which is in no plan, report or state.
func addTokens(ctx context.Context, cluster *inspect.Cluster, all []*work) error {
	namespace, err := cluster.Client.Typed().CoreV1().Namespaces().Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
	if err != nil {
		return err
	}
	hash := func(data []byte) string {
		mac := hmac.New(sha256.New, []byte(namespace.UID))
		mac.Write(data)
		return hex.EncodeToString(mac.Sum(nil)[:16])
	}
	for _, w := range all {
		found, err := json.Marshal(plan.Addon{Status: w.Status, Reason: drifted(w)})
		if err != nil {
			return err
		}
		w.Report.Token = hash(append(w.Digest[:], w.Wanted.Extras.String()...)) + "." + hash(found)
	}
	return nil
}

// keepToPlan refuses a cluster on which the saved plan no longer says what would be done.
func keepToPlan(ctx context.Context, planned *plan.Cluster, cluster *inspect.Cluster, all []*work) error {
	if err := addTokens(ctx, cluster, all); err != nil {
		return err
	}
	for _, w := range all {
		var saved string
		if addon := planned.Addons[w.key()]; addon != nil {
			saved = addon.Token
		}
		wanted, found, _ := strings.Cut(w.Report.Token, ".")
		plannedWanted, plannedFound, _ := strings.Cut(saved, ".")
		w.Report.Token = ""
		// A run of this plan that was cut short has moved the revision itself.
		resumed := w.Applied != nil && w.Applied.Fingerprint == w.Fingerprint && len(w.Drift) == 0 && planned.Addons[w.key()] != nil &&
			planned.Addons[w.key()].Action.RollsOut()
		const again = "; run `fleet preview --out` again"
		switch {
		case saved == "":
			return blocked(w.key() + ": the plan doesn't cover it" + again)
		case wanted != plannedWanted:
			return blocked(w.key() + ": its chart or values have changed since the plan was made" + again)
		case found != plannedFound && !resumed:
			return blocked(w.key() + ": its live revision or objects have changed since the plan was made" + again)
		case (w.now.RollsOut() || w.now == plan.Repair || w.later != plan.None) && planned.Addons[w.key()].Skipped != "",
			w.later != plan.None && planned.Result != plan.ResultPending:
			return blocked(w.key() + ": the plan would have left it alone" + again)
		}
	}
	return nil
}

// drifted lists the drifted fields, in the same words whether or not the diff is --full.
func drifted(w *work) string {
	var text strings.Builder
	for _, drift := range w.Drift {
		text.WriteString(drift.Object.String() + "\n")
		for _, edit := range drift.Edits {
			text.WriteString(edit.Path.String() + "\n")
		}
	}
	return text.String()
}
