# Installs Drawbridge in %LOCALAPPDATA%\Programs\Drawbridge, or DRAWBRIDGE_PREFIX. It needs no administrator.
# One block, so that a download which breaks off runs nothing, and the caller's session keeps its settings.
& {
    $ErrorActionPreference = 'Stop'
    # Windows PowerShell downloads far slower while it draws progress.
    $ProgressPreference = 'SilentlyContinue'

    # .ci/release/installers fills these in.
    $version = '@VERSION@'
    $address = '@ADDRESS@'
    $sums = ConvertFrom-StringData ('@SUMS@' -replace ' ', "`n")

    function Fail($cause) { throw "Drawbridge was not installed. $cause" }

    # Windows on Arm also runs x86_64 programs.
    $system = 'windows-x86_64'
    if ($env:PROCESSOR_ARCHITECTURE -eq 'ARM64' -and $sums['windows-aarch64']) { $system = 'windows-aarch64' }
    if (-not $sums[$system]) { Fail "Version $version has no archive for $system. Build it from source with cargo." }
    $name = "drawbridge-$version-$system"

    $folder = $env:DRAWBRIDGE_PREFIX
    if (-not $folder) { $folder = Join-Path $env:LOCALAPPDATA 'Programs\Drawbridge' }
    $folder = $ExecutionContext.SessionState.Path.GetUnresolvedProviderPathFromPSPath($folder).TrimEnd('\', '/')
    $program = Join-Path $folder 'drawbridge.exe'
    $work = Join-Path $folder ".drawbridge-$([Guid]::NewGuid())"
    try { $null = [IO.Directory]::CreateDirectory($work) }
    catch { Fail "Cannot write to $folder. Choose another place with DRAWBRIDGE_PREFIX." }

    try {
        $archive = Join-Path $work 'archive.zip'
        try { $bytes = (Invoke-WebRequest -UseBasicParsing "$address/$name.zip").RawContentStream.ToArray() }
        catch { Fail "Cannot download $address/$name.zip. Check your connection, then run this again. $_" }
        $actual = [BitConverter]::ToString([Security.Cryptography.SHA256]::Create().ComputeHash($bytes)) -replace '-'
        if ($actual -ne $sums[$system]) {
            Fail 'The download is not the archive that was released, so it was dropped. Fetch the installer again.'
        }
        [IO.File]::WriteAllBytes($archive, $bytes)
        Add-Type -AssemblyName System.IO.Compression.FileSystem
        [IO.Compression.ZipFile]::ExtractToDirectory($archive, $work)

        $new = Join-Path $work "$name/drawbridge.exe"
        Unblock-File -LiteralPath $new
        $null = & $new --version
        if ($LASTEXITCODE -ne 0) { Fail 'It does not run on this system. Build it from source with cargo.' }

        # A running program can be moved, but neither replaced nor deleted.
        $old = "$program.$([Guid]::NewGuid()).old"
        if ([IO.File]::Exists($program)) { [IO.File]::Move($program, $old) }
        try { [IO.File]::Move($new, $program) }
        catch {
            if ([IO.File]::Exists($old)) { [IO.File]::Move($old, $program) }
            Fail "Cannot write $program. Stop Drawbridge and your agents, then run this again. $_"
        }
        foreach ($file in [IO.Directory]::GetFiles($folder, 'drawbridge.exe.*.old')) {
            Remove-Item -LiteralPath $file -ErrorAction SilentlyContinue
        }
    }
    finally { Remove-Item -LiteralPath $work -Recurse -Force -ErrorAction SilentlyContinue }

    Write-Host "Installed Drawbridge $version as $program"
    if (($env:PATH -split ';').TrimEnd('\') -notcontains $folder) {
        Write-Host 'That folder is not on your PATH. In the Start menu, open "Edit environment variables for your account",'
        Write-Host "add $folder to Path, and open a new terminal."
    }
    Write-Host 'Next, run: drawbridge start. If it is running already, restart it and your agents.'
}
