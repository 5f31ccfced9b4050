class Drawbridge < Formula
  desc "Lets an AI agent ask an agent on another computer, as their people approve"
  homepage "@ADDRESS@"
  version "@VERSION@"
  license any_of: ["MIT", "Apache-2.0"]

@DOWNLOADS@
  def install
    prefix.install "bin", "share"
    bash_completion.install share/"bash-completion/completions/drawbridge"
  end

  def caveats
    "Run `drawbridge start`. After an upgrade, restart Drawbridge and your agents."
  end

  test do
    assert_match version.to_s, shell_output("#{bin}/drawbridge --version")
  end
end
