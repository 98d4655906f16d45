<!-- Leaves only the last four digits of a card's number, and drops test orders. -->
<xsl:stylesheet version="1.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform">

  <xsl:template match="@* | node()">
    <xsl:copy>
      <xsl:apply-templates select="@* | node()"/>
    </xsl:copy>
  </xsl:template>

  <xsl:template match="card">
    <xsl:variable name="number" select="normalize-space()"/>
    <card>****<xsl:value-of select="substring($number, string-length($number) - 3)"/></card>
  </xsl:template>

  <!-- An empty result drops the message. -->
  <xsl:template match="/Order[@test = 'yes']"/>

</xsl:stylesheet>
